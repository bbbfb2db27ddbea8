//! Every modelled RV32IMAC and RV64IMAC instruction of user mode, and every kind of section, does what it does under QEMU.
//!
//! Each instruction's case is a piece of one linked program that sets its operands, runs its instruction, and
//! prints a record. QEMU runs them all; the interpreter runs each up to its system call.

use std::fmt::Write;

use fastrand::Rng;
use object::read::elf::ElfFile32;
use object::{Endianness, Object, ObjectSymbol};
use tempfile::TempDir;

use crate::gnu::{AS, LD, RV32, RV64, immediate, register};
use crate::support::{edgy, fill, have, inputs, templates, tool, try_lower};

/// Sixteen bytes to load from and store to, then the way taken, then the registers that were named.
const RECORD: i64 = 0x400_0000;
const RECORD_BYTES: usize = 64;
const MIN: i64 = i32::MIN as i64;
const EDGES: [[i64; 2]; 10] =
    [[MIN, -1], [7, 0], [-7, 0], [0, 0], [-1, -1], [-7, 2], [7, -2], [MIN, -MIN - 1], [MIN, 32], [-2, 63]];
const RANDOM_CASES: usize = 10;

/// The assembly of one case, and its instruction.
fn case(rng: &mut Rng, template: &str, values: [i64; 2], is_edge: bool, bits: u32) -> (String, String) {
    let (mut registers, mut offset, mut base) = (Vec::new(), 0, template.contains("(sp)").then_some(2));
    let target = ["1b", "2f"][rng.usize(..2)];
    let instruction = fill(template, |field| {
        if let "near" | "far" | "cnear" | "cfar" | "before" | "after" = field {
            return Some(if field.ends_with("ar") { target } else { "rw" }.into());
        }
        if let Some(value) = immediate(rng, field) {
            let value = if field == "shamt" && bits == 64 && rng.bool() { value + 32 } else { value };
            offset = if field == "shamt" && !template.starts_with("c.") && rng.u8(..8) == 0 { 0 } else { value };
            return Some(offset.to_string());
        }
        let is_base = template.contains(&format!("({field})")) || template.starts_with("c.j");
        let mut number = register(rng, template, field)?;
        while (is_edge && registers.contains(&number)) || ((is_edge || is_base) && number == 0) {
            number = register(rng, template, field)?;
        }
        registers.push(number);
        base = base.or(is_base.then_some(number));
        Some(format!("x{number}"))
    });
    let operands = registers.iter().rev().zip([values[1], values[0], 0x5a5a_5a5a]).chain([(&2, values[0]), (&1, 1)]);
    let mut text = format!("li t0, {RECORD}\n");
    (0..RECORD_BYTES).step_by(4).for_each(|at| writeln!(text, "li t1, {}\nsw t1, {at}(t0)", rng.u32(..)).unwrap());
    operands.rev().for_each(|(number, value)| writeln!(text, "li x{number}, {value}").unwrap());
    match base {
        Some(base) if template.contains('j') => {
            writeln!(text, "la x{base}, {} - {offset} + {}", target.replace('b', "f"), rng.u8(..2))
        }
        Some(base) if template.contains(" order ") => {
            let reserves = template.starts_with("sc") && rng.bool();
            let reservation = if reserves { "lr" } else { "sc" };
            let (width, source) = (&template[template.find('.').unwrap()..][..2], if reserves { "" } else { "zero, " });
            // Either way, what an earlier case reserved is gone.
            writeln!(text, "li x{base}, {}\nsc.w zero, zero, (x{base})", RECORD + 128).unwrap();
            writeln!(text, "li x{base}, {RECORD}\n{reservation}{width} zero, {source}(x{base})")
        }
        Some(base) => writeln!(text, "li x{base}, {}", RECORD + rng.i64(0..=4) - offset),
        None => Ok(()),
    }
    .unwrap();
    registers.extend([1, 2]);
    let [way, record] = [(3..17), (17..32)].map(|mut range| range.find(|it| !registers.contains(it)).unwrap());
    let most = if template.contains("cnear") { 110 } else { 900 };
    let [above, below] = [(); 2].map(|()| rng.usize(..most) * 2);
    let mode = if template.starts_with("c.") { "rvc" } else { "norvc" };
    writeln!(text, "j 0f\n1: li x{way}, 1\nj 3f\n.skip {above}\n.option {mode}\n0: {instruction}\n.option norvc")
        .unwrap();
    writeln!(text, "li x{way}, 0\nj 3f\n.skip {below}\n2: li x{way}, 2\n3: li x{record}, {RECORD}").unwrap();
    for (slot, number) in [way].iter().chain(&registers).enumerate() {
        writeln!(text, "{} x{number}, {}(x{record})", if bits == 64 { "sd" } else { "sw" }, 16 + 8 * slot).unwrap();
    }
    (text + &format!("li a0, 1\nli a1, {RECORD}\nli a2, {RECORD_BYTES}\nli a7, 64\necall\n"), instruction)
}

#[test]
fn every_instruction_of_rv32_agrees_with_qemu() {
    compare_instructions(RV32, 32, 85);
}

#[test]
fn every_instruction_of_rv64_agrees_with_qemu() {
    compare_instructions(RV64, 64, 119);
}

fn compare_instructions(description: &'static str, bits: u32, count: usize) {
    let qemu = format!("qemu-riscv{bits}");
    if !have(&[AS, LD, &qemu]) {
        return;
    }
    let (mut rng, mut cases) = (Rng::with_seed(3), Vec::new());
    let (mut assembly, mut spec) =
        (".globl _start\n_start:\n".to_owned(), format!("machine rv{bits}; program \"test.elf\";"));
    let mut templates = templates(description, "instruction", true);
    templates.retain(|template| !template.starts_with("csr") && *template != "mret");
    assert_eq!(templates.len(), count);
    for template in templates {
        for round in 0..EDGES.len() + RANDOM_CASES {
            let values = EDGES.get(round).copied().unwrap_or_else(|| [(); 2].map(|()| edgy(&mut rng, MIN, -MIN - 1)));
            let widen =
                |value: i64| if bits == 64 && round % 2 == 1 { value << 32 | value & 0xffff_ffff } else { value };
            let values = if bits == 64 && round == 1 { [i64::MIN, -1] } else { values.map(widen) };
            let ((text, instruction), number) =
                (case(&mut rng, template, values, round < EDGES.len(), bits), cases.len());
            write!(assembly, "case{number}:\n{text}").unwrap();
            writeln!(spec, "delta d{number} {{ pre .pc == case{number}; post false; }}").unwrap();
            cases.push(format!("{instruction} on {values:?}"));
        }
    }
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("test.s"), assembly + "li a0, 0\nli a7, 93\necall\n.bss\n.skip 256\n").unwrap();
    tool(folder.path(), AS, &format!("-march=rv{bits}imac_zifencei -mno-relax test.s -o test.o"));
    tool(folder.path(), LD, &format!("-m elf{bits}lriscv -Tbss={RECORD:x} test.o -o test.elf"));
    let records = tool(folder.path(), qemu, "test.elf");
    assert_eq!(records.len(), cases.len() * RECORD_BYTES);

    let systems = try_lower(&spec, folder.path()).unwrap().systems;
    for ((system, case), expected) in systems.iter().zip(&cases).zip(records.chunks(RECORD_BYTES)) {
        let run = inputs(&[]).pinned(system).run(system);
        assert!(run.outcome.starts_with("cut: `ecall`"), "{case}: {}", run.outcome);
        let record: Vec<u8> = (RECORD as u64..).take(RECORD_BYTES).map(|address| run.cell(address) as u8).collect();
        assert_eq!(record, expected, "{case}");
    }
}

const LINKED_PROGRAMS: u64 = 40;
const INPUT_SECTIONS: [&str; 6] = ["\"a\"", "\"ax\"", "\"aw\"", "\"awx\"", "\"aw\", @nobits", "\"a\""];

/// A program whose routine `f` sums up its variables. It prints that sum, changes every variable that
/// can be written, and prints the sum again.
#[derive(Default)]
struct Linked {
    assembly: String,
    script: String,
    /// Each variable that can be written, with its new value.
    changes: Vec<(String, u32)>,
}

fn linked(rng: &mut Rng) -> Linked {
    let (mut program, mut body) = (Linked::default(), String::new());
    for output in 0..rng.u32(2..6) {
        let (address, mut variables) = (0x20000 + output * 0x4000, Vec::new());
        let inputs: Vec<_> = (0..rng.usize(1..4)).map(|_| INPUT_SECTIONS[rng.usize(..INPUT_SECTIONS.len())]).collect();
        let load = if rng.bool() { format!("AT({})", address + 0x100_0000) } else { String::new() };
        writeln!(program.script, ".out{output} {address} : {load} {{ *(.in{output}.*) }}").unwrap();
        for (input, flags) in inputs.iter().enumerate() {
            let (name, text) = (format!("v{output}_{input}"), &mut program.assembly);
            writeln!(text, ".section .in{output}.{input}, {flags}\n.balign 4").unwrap();
            let (is_code, [is_typed, is_inside]) = (flags.contains('x'), [rng.bool(), rng.bool()]);
            let size = if is_code && is_typed {
                format!(".type g{name}, @function; .size g{name}, . - g{name}")
            } else {
                String::new()
            };
            if is_code {
                writeln!(text, "g{name}: xori a0, a0, {}; ret", rng.i32(-2048..2048)).unwrap();
                writeln!(body, "call g{name}").unwrap();
            }
            let (before, after) = if is_inside { ("", &*size) } else { (&*size, "") };
            let value = if flags.contains("nobits") { 0 } else { rng.u32(..) };
            writeln!(text, "{before}\n{name}: .word {value}\n{after}").unwrap();
            if rng.bool() {
                writeln!(text, ".type {name}, @object; .size {name}, 4").unwrap();
            }
            let (load, offset) = [("lw", 0), ("lw", 0), ("lh", 2), ("lbu", 1)][rng.usize(..4)];
            let read = match rng.u8(..3) {
                0 => format!("{load} t0, {name} + {offset}"),
                1 => format!("lui t0, %hi({name} + {offset}); {load} t0, %lo({name} + {offset})(t0)"),
                _ => format!("la t0, {name}; add t0, t0, a1; {load} t0, {offset}(t0)"),
            };
            writeln!(body, "{read}; slli t1, a0, 5; add a0, a0, t1; add a0, a0, t0").unwrap();
            variables.push((name, rng.u32(..)));
        }
        if inputs.iter().any(|flags| flags.contains('w')) {
            program.changes.extend(variables);
        }
    }
    let change = |(name, value): &(String, u32)| format!("li t0, {value}; sw t0, {name}, t1\n");
    let changes: String = program.changes.iter().map(change).collect();
    let print = "li a1, 0; call f; sw a0, (sp); li a0, 1; mv a1, sp; li a2, 4; li a7, 64; ecall";
    program.assembly += &format!(
        ".text\n.globl _start\n_start: {print}\n{changes}{print}\nli a0, 0; li a7, 93; ecall
         f: addi sp, sp, -16; sw ra, (sp); li a0, 1\n{body}lw ra, (sp); addi sp, sp, 16; ret\n"
    );
    program
}

#[test]
fn a_run_under_qemu_is_a_run_of_the_model_whatever_has_been_written() {
    if !have(&[AS, LD, "qemu-riscv32"]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    for seed in 0..LINKED_PROGRAMS {
        let Linked { assembly, script, changes } = linked(&mut Rng::with_seed(seed));
        std::fs::write(folder.path().join("test.s"), &assembly).unwrap();
        let script = format!("SECTIONS {{ .text 0x10000 : {{ *(.text) }}\n{script} }}");
        std::fs::write(folder.path().join("layout"), &script).unwrap();
        tool(folder.path(), AS, "-march=rv32imc test.s -o test.o");
        tool(folder.path(), LD, "-m elf32lriscv -T layout test.o -o test.elf");
        let sums = tool(folder.path(), "qemu-riscv32", "test.elf");
        let [fresh, changed] = [0, 4].map(|at| u32::from_le_bytes(sums[at..at + 4].try_into().unwrap()));

        let env: String = changes.iter().map(|(name, _)| format!("env mem32[{name}];")).collect();
        let spec = format!(
            "machine rv32; program \"test.elf\";
             delta fresh {{ call f; {env} post #a0 == {fresh}; }} delta changed {{ call f; post #a0 == {changed}; }}"
        );
        let systems = try_lower(&spec, folder.path()).unwrap().systems;
        let bytes = std::fs::read(folder.path().join("test.elf")).unwrap();
        let file = ElfFile32::<Endianness>::parse(&*bytes).unwrap();
        let written = changes.iter().fold(inputs(&[]), |start, (name, value)| {
            start.memory(file.symbol_by_name(name).unwrap().address(), &value.to_le_bytes())
        });
        for (system, start) in systems.iter().zip([inputs(&[]), written]) {
            let (name, outcome) = (&system.properties[0].name, start.pinned(system).run(system).outcome);
            assert_eq!(outcome, "met", "{name} with seed {seed}:\n{assembly}\n{script}");
        }
    }
}
