# SPDX-License-Identifier: BSD-3-Clause
# Untested: no system of Red Hat's family has built this yet. See doc/install.md.
Name:           o2pmd
Version:        0.2.0
Release:        1%{?dist}
Summary:        LNet messaging over RDMA from userspace
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

# config/install-packages reads these: one name on each line.
BuildRequires:  binutils
BuildRequires:  dpdk-devel >= 22.11
BuildRequires:  gcc
BuildRequires:  help2man
BuildRequires:  jansson-devel
BuildRequires:  libnl3-devel
BuildRequires:  libyaml-devel
BuildRequires:  meson >= 0.61
BuildRequires:  ninja-build
BuildRequires:  numactl-devel
BuildRequires:  pkgconf-pkg-config
BuildRequires:  rdma-core-devel

# The static library must hold machine code, whichever compiler its user has.
%global _lto_cflags %{nil}

%description
A poll-mode library that speaks the wire protocol of Lustre's o2ib network
driver, with the tools o2-testpmd and o2ctl.

%package devel
Summary:        Headers, static library and examples for o2pmd
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel
What a program needs to build against o2pmd.

%prep
%autosetup

%build
%meson -Dtests=disabled -Doptimization=3
%meson_build

%install
%meson_install

%files
%license LICENSE
%{_bindir}/*
%{_libdir}/libo2pmd.so.*
%{_mandir}/man*/*
%{_prefix}/lib/systemd/system/o2pmd.service
%{_datadir}/o2pmd/
%{_datadir}/bash-completion/completions/*

%files devel
%{_includedir}/o2pmd/
%{_libdir}/libo2pmd.so
%{_libdir}/libo2pmd.a
%{_libdir}/pkgconfig/o2pmd.pc
%{_docdir}/o2pmd/
