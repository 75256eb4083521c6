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

Requires:       %{name}-devel%{?_isa} = %{version}-%{release}
Requires:       %{name}-doc = %{version}-%{release}
Requires:       %{name}-tools%{?_isa} = %{version}-%{release}

%description
A poll-mode library that speaks the wire protocol of Lustre's o2ib network
driver. This package installs the library, its development files, the programs
and the manual.

%package libs
Summary:        The shared library of o2pmd
Conflicts:      %{name} < 0.2.0

%description libs
All that a program built against o2pmd needs to run.

%package devel
Summary:        Headers and static library of o2pmd
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
What a program needs to build against o2pmd.

%package tools
Summary:        The programs of o2pmd
Conflicts:      %{name} < 0.2.0

%description tools
Programs that test, route and inspect LNet traffic without the kernel's LNet,
with their systemd units and sample configurations.

%package doc
Summary:        The manual and examples of o2pmd
BuildArch:      noarch
Conflicts:      %{name}-devel < 0.2.0

%description doc
The manual of o2pmd, and the sources of its examples.

%prep
%autosetup

%build
%meson -Dtests=disabled -Doptimization=3
%meson_build

%install
%meson_install

%files

%files libs
%license LICENSE
%{_libdir}/libo2pmd.so.*

%files devel
%{_includedir}/o2pmd/
%{_libdir}/libo2pmd.so
%{_libdir}/libo2pmd.a
%{_libdir}/pkgconfig/o2pmd.pc

%files tools
%license LICENSE
%{_bindir}/*
%{_mandir}/man*/*
%{_prefix}/lib/systemd/system/*.service
%{_datadir}/o2pmd/
%{_datadir}/bash-completion/completions/*

%files doc
%{_docdir}/o2pmd/
