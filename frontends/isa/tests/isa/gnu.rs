//! The assembler agrees with GNU as, byte for byte.

use std::fmt::Write;

use fastrand::Rng;
use tempfile::TempDir;

use crate::support::{edgy, fill, have, open_facts, templates, tool, try_lower};

pub const RV32: &str = include_str!("../../machines/rv32.isa");
pub const AS: &str = "riscv64-unknown-elf-as";
pub const LD: &str = "riscv64-unknown-elf-ld";
const LAYOUT: &str = "SECTIONS { . = 0x10000; .text : { *(.text*) } .rodata ALIGN(16) : { *(.rodata*) } }";

/// A value for a field that holds a plain number.
pub fn immediate(rng: &mut Rng, field: &str) -> Option<i64> {
    let nonzero = |value: i64| if value == 0 { 1 } else { value };
    Some(match field {
        "imm" => edgy(rng, -2048, 2047),
        "shamt" | "uimm" => edgy(rng, 1, 31),
        "upper" => edgy(rng, 0, 0xfffff),
        "csr" => edgy(rng, 0, 0xfff),
        "small" => nonzero(edgy(rng, -32, 31)),
        "cupper" => nonzero(edgy(rng, -32, 31)) & 0xfffff,
        "frame" => nonzero(edgy(rng, -32, 31)) * 16,
        "spread" => edgy(rng, 1, 255) * 4,
        "slot" => edgy(rng, 0, 63) * 4,
        "member" => edgy(rng, 0, 31) * 4,
        _ => return None,
    })
}

/// A register that this field of this instruction may name.
pub fn register(rng: &mut Rng, template: &str, field: &str) -> Option<usize> {
    match field {
        "cd" | "cs" => Some(rng.usize(8..16)),
        "rd" | "rs1" | "rs2" if template.starts_with("c.") => Some(rng.usize(3..32)),
        "rd" | "rs1" | "rs2" => Some(rng.usize(..32)),
        _ => None,
    }
}

fn assert_agrees(assembly: &str) {
    if !have(&[AS, LD]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("test.s"), assembly).unwrap();
    std::fs::write(folder.path().join("layout"), LAYOUT).unwrap();
    tool(folder.path(), AS, "-march=rv32im_zicsr_zifencei -mno-relax test.s -o test.o");
    tool(folder.path(), LD, "-m elf32lriscv -e 0 -T layout test.o -o test.elf");
    tool(folder.path(), "riscv64-unknown-elf-objcopy", "-O binary test.elf test.bin");
    let mut spec = "machine rv32; program \"test.s\"; delta same { pre .pc == 0; mod pc;\n".to_owned();
    for (address, byte) in (0x10000..).zip(std::fs::read(folder.path().join("test.bin")).unwrap()) {
        writeln!(spec, "post #mem8[{address:#x}] == {byte:#x};").unwrap();
    }
    let systems = try_lower(&(spec + "}"), folder.path()).unwrap().systems;
    if let Some(fact) = open_facts(&systems[0]).first() {
        let listing = String::from_utf8(tool(folder.path(), "riscv64-unknown-elf-objdump", "-d test.elf")).unwrap();
        let near = listing.lines().filter(|line| line.trim_start().starts_with(&fact[8..12]));
        panic!("GNU as has {fact}, near\n{}", near.collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn every_instruction_and_alias_has_the_same_bits() {
    let (mut rng, mut assembly) = (Rng::with_seed(7), "first:\n".to_owned());
    for template in [templates(RV32, "instruction", false), templates(RV32, "alias", false)].concat() {
        let mnemonic = template.split(' ').next().unwrap();
        for _ in 0..12 {
            let text = fill(template, |field| {
                let mut distance =
                    |bits: u32| Some(format!(". + {}", edgy(&mut rng, -1 << (bits - 2), (1 << (bits - 2)) - 1) * 2));
                match field {
                    "near" => distance(13),
                    "far" => distance(16),
                    "cnear" => distance(9),
                    "cfar" => distance(12),
                    "before" | "after" => Some(["iorw", "rw", "r", "w"][rng.usize(..4)].into()),
                    "value" if mnemonic == "li" => {
                        Some((edgy(&mut rng, -1 << 31, 0xffff_ffff) >> (rng.u32(..3) * 10)).to_string())
                    }
                    "value" if ["sll", "srl", "sra"].contains(&mnemonic) => Some(rng.u32(..32).to_string()),
                    "value" if ["add", "and", "or", "xor", "slt", "sltu"].contains(&mnemonic) => {
                        Some(rng.i32(-2048..2048).to_string())
                    }
                    "value" => Some(["first", "last", "1b", "1f"][rng.usize(..4)].into()),
                    _ => (register(&mut rng, template, field).map(|it| format!("x{}", it.max(1))))
                        .or_else(|| immediate(&mut rng, field).map(|it| it.to_string())),
                }
            });
            writeln!(assembly, ".option {}rvc\n1: {text}", if template.starts_with("c.") { "" } else { "no" }).unwrap();
        }
    }
    assert_agrees(
        &(assembly + "1:\nlast: j . + 0xffffe\n j . - 0x100000 + 0xfa000\n li a0, 0x12345000\n li a0, 0x7ffff800\n"),
    );
}

#[test]
fn directives_and_expressions_give_the_same_bytes() {
    assert_agrees(
        r#"
        .equ  SIZE, 4 * (3 + 1)   # a comment with a } and a "
        .globl f
        .type f, @function
f:      lui  a5, %hi(table); lw a0, %lo(table + 4)(a5)
.Lhere: auipc a1, %pcrel_hi(text)
        addi a1, a1, %pcrel_lo(.Lhere)
        lw   a2, (a1)           /* no offset */
        lui  a3, %hi(LATER)
        li   a3, 'A' + 010 + 0b11
        andi a3, a3, ~0xf
        addi fp, s0, 1 + 2 & 6 | 1 << 3
        addi a3, a3, 0xffffffff
        ADD  a0, a0, a0
        .p2align 4
g:      call f@plt; nop; ret
        .size f, . - f
        .set LATER, 0x12345678
        .section .rodata.str,"a",@progbits
text:   .string "tab\t\"\\\101\x42é", "two"
        .ascii "no end"
        .balign 4
table:  .word f, g - f, -1, SIZE
        .half 1, -2
        .byte 255, '\n', 7 % 4, -7 / 2
        .zero 3
        .space 2, 0xaa
        .quad 0x1122334455667788
"#,
    );
}
