//! The assembler agrees with GNU as, byte for byte.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;
use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_NOBITS};
use object::read::elf::{ElfFile32, SectionHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use tempfile::TempDir;

use crate::support::{edgy, fill, have, open_facts, templates, tool, try_lower};

pub const RV32: &str = concat!(include_str!("../../machines/riscv.isa"), include_str!("../../machines/rv32.isa"));
pub const RV64: &str = concat!(include_str!("../../machines/riscv.isa"), include_str!("../../machines/rv64.isa"));
pub const AS: &str = "riscv64-unknown-elf-as";
pub const LD: &str = "riscv64-unknown-elf-ld";

type Elf<'a> = ElfFile32<'a, Endianness>;

/// A value for a field that holds a plain number.
pub fn immediate(rng: &mut Rng, field: &str) -> Option<i64> {
    let nonzero = |value: i64| if value == 0 { 1 } else { value };
    Some(match field {
        "imm" => edgy(rng, -2048, 2047),
        "shamt" | "shamtw" | "uimm" => edgy(rng, 1, 31),
        "upper" => edgy(rng, 0, 0xfffff),
        "csr" => edgy(rng, 0, 0xfff),
        "small" => nonzero(edgy(rng, -32, 31)),
        "cupper" => nonzero(edgy(rng, -32, 31)) & 0xfffff,
        "frame" => nonzero(edgy(rng, -32, 31)) * 16,
        "spread" => edgy(rng, 1, 255) * 4,
        "slot" => edgy(rng, 0, 63) * 4,
        "member" => edgy(rng, 0, 31) * 4,
        "dslot" => edgy(rng, 0, 63) * 8,
        "dmember" => edgy(rng, 0, 31) * 8,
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

/// The linker script that the manual describes, from the flags that GNU as gave the sections.
fn layout(object: &Elf) -> String {
    let mut classes = [const { String::new() }; 4];
    for section in object.sections() {
        let (header, endian) = (section.elf_section_header(), object.endian());
        let class = match header.sh_flags(endian) {
            flags if !flags.contains(SHF_ALLOC) => continue,
            _ if header.sh_type(endian) == SHT_NOBITS => 3,
            flags if flags.contains(SHF_EXECINSTR) => 0,
            flags => 1 + usize::from(flags.contains(SHF_WRITE)),
        };
        write!(classes[class], "*({}) ", section.name().unwrap()).unwrap();
    }
    let [text, constants, data, zeroed] = classes;
    format!(
        "SECTIONS {{ .text 0x10000 : {{ {text} }} .rodata ALIGN(16) : {{ {constants} }}
                     .data ALIGN(16) : {{ {data} }} .bss ALIGN(16) : {{ {zeroed} *(COMMON) }} }}"
    )
}

/// Compares every byte and symbol, and whether the byte at each label `probe…` is constant.
pub fn assert_agrees(assembly: &str) {
    if !have(&[AS, LD]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    let (folder, path) = (folder.path(), |name: &str| folder.path().join(name));
    // With something after it, the padding at the end of the code is part of the program.
    std::fs::write(path("test.s"), format!(".bss; .zero 1; .text; {assembly}")).unwrap();
    tool(folder, AS, "-march=rv32ima_zicsr_zifencei -mno-relax test.s -o test.o");
    let object = std::fs::read(path("test.o")).unwrap();
    let object = Elf::parse(&*object).unwrap();
    std::fs::write(path("layout"), layout(&object)).unwrap();
    tool(folder, LD, "-m elf32lriscv -e 0 -T layout test.o -o test.elf");
    let linked = std::fs::read(path("test.elf")).unwrap();
    let (linked, mut same) = (Elf::parse(&*linked).unwrap(), String::new());
    // The first symbol that differs shows which statement has another size.
    let symbols = linked.symbols().filter(|it| it.name().unwrap().starts_with(char::is_alphabetic) && it.address() > 0);
    for symbol in symbols.sorted_by_key(ObjectSymbol::address) {
        writeln!(same, "post {:#x} == \"{}\" as u32;", symbol.address(), symbol.name().unwrap()).unwrap();
    }
    for section in linked.sections().filter(|section| section.address() > 0) {
        let mut bytes = section.data().unwrap().to_vec();
        bytes.resize(section.size() as usize, 0);
        writeln!(same, "env mem[{}, {}];", section.address(), bytes.len()).unwrap();
        for (address, bytes) in (section.address()..).step_by(8).zip(bytes.chunks(8)) {
            let word = bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
            writeln!(same, "post #mem[{address:#x}, {}] == {word:#018x};", bytes.len()).unwrap();
        }
    }
    let (mut probes, mut variables) = (String::new(), Vec::new());
    for symbol in object.symbols().filter(|symbol| symbol.name().unwrap().starts_with("probe")) {
        let section = object.section_by_index(symbol.section_index().unwrap()).unwrap();
        let flags = section.elf_section_header().sh_flags(object.endian());
        let fact = format!("#mem8[{}] == 0", symbol.name().unwrap());
        writeln!(probes, "post {fact};").unwrap();
        variables.extend((flags.contains(SHF_WRITE) || flags.contains(SHF_EXECINSTR)).then_some(fact));
    }
    let start = "pre .pc == 0; mod pc;";
    let spec = format!("machine rv32; program \"test.s\"; delta a {{ {start} {same} }} delta b {{ {start} {probes} }}");
    let systems = try_lower(&spec, folder).unwrap_or_else(|error| panic!("{assembly:.8000}\n{error}")).systems;
    if let Some(fact) = open_facts(&systems[0]).first() {
        let listing =
            String::from_utf8(tool(folder, "riscv64-unknown-elf-objdump", "-D -Mno-aliases test.elf")).unwrap();
        let address = fact.split_once("0x").map_or("", |(_, rest)| &rest[..4]);
        let near = listing.lines().filter(|line| line.trim_start().starts_with(address)).join("\n");
        let source = TempDir::new().unwrap().keep().join("test.s");
        std::fs::copy(path("test.s"), &source).unwrap();
        panic!("for {}, GNU as has {fact}, near\n{near}", source.display());
    }
    assert_eq!(open_facts(&systems[1]), variables, "{assembly}");
}

/// An instruction or alias with random operands, which are often those of a compressed form.
pub fn instruction(rng: &mut Rng, template: &str, labels: &[&str]) -> String {
    let (mnemonic, mut last) = (template.split(' ').next().unwrap(), None);
    let is_compressed = mnemonic.starts_with("c.");
    fill(template, |field| {
        let mut distance = |bits: u32| Some(format!(". + {}", edgy(rng, -1 << (bits - 2), (1 << (bits - 2)) - 1) * 2));
        match field {
            "near" => distance(13),
            "order" => Some(["", ".aq", ".rl", ".aqrl"][rng.usize(..4)].into()),
            "far" => distance(16),
            "cnear" => distance(9),
            "cfar" => distance(12),
            "before" | "after" => Some(["iorw", "rw", "r", "w"][rng.usize(..4)].into()),
            "csr" if rng.bool() => Some("time".into()),
            "value" if mnemonic == "li" || mnemonic.ends_with("la") && rng.bool() => {
                let value = edgy(rng, -1 << 31, 0xffff_ffff) >> (rng.u32(..4) * 9);
                Some((value & [!0, !0, !0xfff, !0xfe0, 0xffff_ffff][rng.usize(..5)]).to_string())
            }
            "value" if ["sll", "srl", "sra"].contains(&mnemonic) => Some(rng.u32(..32).to_string()),
            "value" if !["add", "and", "or", "xor", "slt", "sltu"].contains(&mnemonic) => {
                Some(labels[rng.usize(..labels.len())].into())
            }
            "value" | "imm" => {
                let like = ["imm", "small", "frame", "spread", "slot", "member"][rng.usize(..6)];
                immediate(rng, like).map(|it| [it, it, it, it & 0xffff_ffff, 0][rng.usize(..5)].to_string())
            }
            "upper" if rng.bool() => immediate(rng, "cupper").map(|it| it.to_string()),
            "rd" | "rs1" | "rs2" if !is_compressed => {
                let any = [0, 2, rng.usize(8..16), rng.usize(8..16), rng.usize(..32)][rng.usize(..5)];
                let number = *last.insert(last.filter(|_| rng.bool()).unwrap_or(any));
                Some(format!("x{number}"))
            }
            _ => (register(rng, template, field).map(|it| format!("x{it}")))
                .or_else(|| immediate(rng, field).map(|it| it.to_string())),
        }
    })
}

/// Every form that has a template of its own.
pub fn forms() -> Vec<&'static str> {
    let mut forms = [templates(RV32, "instruction", false), templates(RV32, "alias", false)].concat();
    forms.retain(|template| {
        !RV32.contains(&format!("\"{template}\" for rvc")) || RV32.matches(&format!("\"{template}\" ")).count() > 1
    });
    forms
}

#[test]
fn every_instruction_and_alias_has_the_same_bits() {
    let mut rng = Rng::with_seed(7);
    for (option, rounds) in [("norvc", 12), ("rvc", 60)] {
        let mut assembly = "first:\n".to_owned();
        for template in forms() {
            writeln!(assembly, ".option {}", if template.starts_with("c.") { "rvc" } else { option }).unwrap();
            for _ in 0..rounds {
                let (place, text) = (assembly.len(), instruction(&mut rng, template, &["first", "last", "1b", "1f"]));
                writeln!(assembly, "1: at{place}: {text}").unwrap();
            }
        }
        assert_agrees(&(assembly + "1:\nlast: j . + 0xffffe\n j . - 0x100000 + 0xfa000\n li a0, 0x7ffff800\n"));
    }
}

#[test]
fn an_empty_section_keeps_its_alignment() {
    assert_agrees(
        "nop; .section .init; .balign 64; .section .rodata; a: .byte 1; .data; .balign 256; .bss; b: .zero 1\n",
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
        addi a3, a3, %lo(0x7ff) + 1
        .set w, 8; fence w, w
        ADD  a0, a0, a0
        .p2align 4
g:      call f@plt; nop; ret
        .size f, . - f
        .set LATER, 0x12345678
        .section .rodata.str,"a",@progbits
text:   .string "tab\t\"\\\101\x42é", "two"
        .ascii "no end\8\19\777\X41\x12345\v\q"
        .balign 4
table:  .word f, g - f, -1, SIZE
        .half 1, -2
        .byte 255, '\n', 7 % 4, -7 / 2
        .zero 3
        .space 2, 0xaa
        .quad 0x1122334455667788
word:   .ascii "four"
        length = . - word; padded = . - table; ahead = end - .
end:
        .text
        .option rvc
        la a2, length; li a2, length; la a2, padded; la a2, ahead; la a2, later_length
        later_length = 9
        .end
        .byte 1 " and so on
"#,
    );
}
