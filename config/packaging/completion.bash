# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Bash completion for the o2pmd programs. Flags, commands and options come from the tools.

_o2pmd_commands() {
	"$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\( [a-z]\+\)\?\).*/\1/p'
}

_o2pmd() {
	local tool=$1 word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=

	case $previous,$word in
	--driver,*) choices='auto shm verbs mlx5' ;;
	--op,*) choices=$("$tool" -- --help | grep -om1 '[a-z|-]*put|[a-z|-]*' | tr '|' ' ') ;;
	--set,*)
		choices=$("${tool%o2*}o2ctl" config options | sed -n 's/^\([a-z_]*\):$/\1=/p')
		compopt -o nospace 2>/dev/null
		;;
	*,-*) choices=$("$tool" --help | sed -n 's/^ \+\(-., \)\?\(--[a-z-]\+\).*/\2/p') ;;
	"$tool",*) choices=$(_o2pmd_commands "$tool" | cut -d' ' -f1) ;;
	[a-z]*,*) choices=$(_o2pmd_commands "$tool" | awk -v first="$previous" '$1 == first { print $2 }') ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _o2pmd o2-router o2-testpmd o2ctl
