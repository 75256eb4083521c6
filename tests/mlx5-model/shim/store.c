/* SPDX-License-Identifier: BSD-3-Clause */
/* Decodes the x86-64 instructions with which drivers write doorbell registers. */
#include <string.h>

#include "shim.h"

#define REX_W 0x08
#define REX_R 0x04

struct instruction {
	uint8_t prefix; /* 0x66, 0xf3 or 0. */
	uint8_t rex;
	bool escaped; /* The opcode follows 0x0f. */
	uint8_t opcode;
	const uint8_t *modrm;
};

/* Only 128-bit VEX forms: the caller refuses a longer one as an unknown opcode. */
static void
parse_vex(const uint8_t *code, struct instruction *insn)
{
	static const uint8_t implied_prefix[] = {0, 0x66, 0xf3, 0xf2};
	const uint8_t *last = code + (code[0] == 0xc4 ? 2 : 1);

	insn->rex = code[1] & 0x80 ? 0 : REX_R;
	insn->prefix = implied_prefix[*last & 3];
	insn->escaped = true;
	insn->opcode = *last & 4 ? 0 : last[1];
	insn->modrm = last + 2;
}

static void
parse(const uint8_t *code, struct instruction *insn)
{
	if (*code == 0xc4 || *code == 0xc5) {
		parse_vex(code, insn);
		return;
	}
	if (*code == 0x66 || *code == 0xf3)
		insn->prefix = *code++;
	if ((*code & 0xf0) == 0x40)
		insn->rex = *code++;
	insn->escaped = *code == 0x0f;
	code += insn->escaped;
	insn->opcode = *code;
	insn->modrm = code + 1;
}

/* The length of a memory operand: ModRM, SIB and displacement. */
static size_t
operand_length(const uint8_t *modrm)
{
	unsigned int mod = modrm[0] >> 6;
	bool has_sib = (modrm[0] & 7) == 4;
	unsigned int base = modrm[has_sib] & 7;

	if (mod == 1)
		return 2 + has_sib;
	return 1 + has_sib + (mod == 2 || base == 5 ? 4 : 0);
}

/* How many bytes of an XMM register the instruction stores. */
static size_t
vector_size(const struct instruction *insn)
{
	switch (insn->opcode) {
	case 0x11: /* movups */
	case 0x29: /* movaps */
	case 0x2b: /* movntps */
		return insn->prefix == 0 || insn->prefix == 0x66 ? 16 : 0;
	case 0x7f: /* movdqa, movdqu */
	case 0xe7: /* movntdq */
		return insn->prefix != 0 ? 16 : 0;
	case 0x13: /* movlps */
	case 0xd6: /* movq */
		return 8;
	default:
		return 0;
	}
}

bool
store_skip(ucontext_t *cpu, struct store *store)
{
	static const uint8_t saved_as[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
	                                   REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
	                                   REG_R12, REG_R13, REG_R14, REG_R15};
	greg_t *registers = cpu->uc_mcontext.gregs;
	struct instruction insn = {0};
	unsigned int source;

	parse((const uint8_t *)registers[REG_RIP], &insn);
	source = (*insn.modrm >> 3 & 7) | (insn.rex & REX_R ? 8 : 0);
	if (insn.opcode == (insn.escaped ? 0xc3 : 0x89)) { /* movnti, mov */
		store->size = insn.rex & REX_W ? 8 : 0;
		memcpy(store->data, &registers[saved_as[source]], store->size);
	} else {
		store->size = insn.escaped ? vector_size(&insn) : 0;
		memcpy(store->data, &cpu->uc_mcontext.fpregs->_xmm[source], store->size);
	}
	if (store->size == 0)
		return false;
	registers[REG_RIP] = (greg_t)(insn.modrm + operand_length(insn.modrm));
	return true;
}
