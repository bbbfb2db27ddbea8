//! Every modelled RV32IMC instruction does what it does under QEMU.
//!
//! Each case is a piece of one linked program that sets its operands, runs its instruction, and
//! prints a record. QEMU runs them all; the interpreter runs each up to its system call.

use std::fmt::Write;

use fastrand::Rng;
use tempfile::TempDir;

use crate::gnu::{AS, LD, RV32, immediate, register};
use crate::support::{edgy, fill, have, inputs, templates, tool, try_lower};

/// Eight bytes to load from and store to, then the way taken, then the registers that were named.
const RECORD: i64 = 0x400_0000;
const RECORD_BYTES: usize = 32;
const MIN: i64 = i32::MIN as i64;
const EDGES: [[i64; 2]; 10] =
    [[MIN, -1], [7, 0], [-7, 0], [0, 0], [-1, -1], [-7, 2], [7, -2], [MIN, -MIN - 1], [MIN, 32], [-2, 63]];
const RANDOM_CASES: usize = 10;

/// The assembly of one case, and its instruction.
fn case(rng: &mut Rng, template: &str, values: [i64; 2], is_edge: bool) -> (String, String) {
    let (mut registers, mut offset, mut base) = (Vec::new(), 0, template.contains("(sp)").then_some(2));
    let target = ["1b", "2f"][rng.usize(..2)];
    let instruction = fill(template, |field| {
        if let "near" | "far" | "cnear" | "cfar" | "before" | "after" = field {
            return Some(if field.ends_with("ar") { target } else { "rw" }.into());
        }
        if let Some(value) = immediate(rng, field) {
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
        writeln!(text, "sw x{number}, {}(x{record})", 8 + 4 * slot).unwrap();
    }
    (text + &format!("li a0, 1\nli a1, {RECORD}\nli a2, {RECORD_BYTES}\nli a7, 64\necall\n"), instruction)
}

#[test]
fn every_instruction_agrees_with_qemu() {
    if !have(&[AS, LD, "qemu-riscv32"]) {
        return;
    }
    let (mut rng, mut cases) = (Rng::with_seed(3), Vec::new());
    let (mut assembly, mut spec) =
        (".globl _start\n_start:\n".to_owned(), "machine rv32; program \"test.elf\";".to_owned());
    let templates = templates(RV32, "instruction", true);
    assert_eq!(templates.len(), 74);
    for template in templates {
        for round in 0..EDGES.len() + RANDOM_CASES {
            let values = EDGES.get(round).copied().unwrap_or_else(|| [(); 2].map(|()| edgy(&mut rng, MIN, -MIN - 1)));
            let ((text, instruction), number) = (case(&mut rng, template, values, round < EDGES.len()), cases.len());
            write!(assembly, "case{number}:\n{text}").unwrap();
            writeln!(spec, "delta d{number} {{ pre .pc == case{number}; post false; }}").unwrap();
            cases.push(format!("{instruction} on {values:?}"));
        }
    }
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("test.s"), assembly + "li a0, 0\nli a7, 93\necall\n.bss\n.skip 64\n").unwrap();
    tool(folder.path(), AS, "-march=rv32imc_zifencei -mno-relax test.s -o test.o");
    tool(folder.path(), LD, &format!("-m elf32lriscv -Tbss={RECORD:x} test.o -o test.elf"));
    let records = tool(folder.path(), "qemu-riscv32", "test.elf");
    assert_eq!(records.len(), cases.len() * RECORD_BYTES);

    let systems = try_lower(&spec, folder.path()).unwrap().systems;
    for ((system, case), expected) in systems.iter().zip(&cases).zip(records.chunks(RECORD_BYTES)) {
        let run = inputs(&[]).pinned(system).run(system);
        assert!(run.outcome.starts_with("cut: `ecall`"), "{case}: {}", run.outcome);
        let record: Vec<u8> = (RECORD as u64..).take(RECORD_BYTES).map(|address| run.cell(address) as u8).collect();
        assert_eq!(record, expected, "{case}");
    }
}
