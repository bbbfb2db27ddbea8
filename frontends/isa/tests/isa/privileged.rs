//! Control and status registers and `mret` do what they do in QEMU's machine mode.

use std::fmt::Write;

use fastrand::Rng;
use tempfile::TempDir;

use crate::gnu::{AS, LD};
use crate::support::{have, inputs, lower, tool, try_lower};

const RECORD: u64 = 0x8100_0000;
const STEPS: usize = 400;
/// Each with the bits that a program may change on any hart.
const REGISTERS: [(&str, u32); 5] = [("mstatus", 0x88), ("mie", 0x888), ("mtvec", !3), ("mscratch", !0), ("mepc", !1)];
/// Sends the record to the serial port of QEMU's board, and turns that off.
const REPORT: &str = "li t0, 0x10000000
    1: lbu t1, (s1); sb t1, (t0); addi s1, s1, 1; bne s1, s0, 1b
    li t0, 0x100000; li t1, 0x5555; sw t1, (t0)";

fn program(rng: &mut Rng) -> String {
    // The timer's interrupt is pending, unless its limit is set.
    let mut text =
        format!("li t0, 0x2004000; li t1, -1; sw t1, (t0); sw t1, 4(t0)\nbegin: li s0, {RECORD}; mv s1, s0\n");
    for _ in 0..STEPS {
        let (register, mask) = REGISTERS[rng.usize(..REGISTERS.len())];
        let (operation, value) = (["csrrw", "csrrs", "csrrc"][rng.usize(..3)], rng.u32(..) & mask & 0x7fff_ffff);
        let kept = if register == "mstatus" && operation == "csrrw" {
            "csrr t1, mstatus; andi t1, t1, ~0x88; or t0, t0, t1"
        } else {
            ""
        };
        let step = match rng.u8(..8) {
            0 => "la t0, 1f; csrw mepc, t0; li t0, 0x1800; csrs mstatus, t0; mret; unimp; 1: csrr a0, mstatus".into(),
            1 | 2 if kept.is_empty() => format!("{operation}i a0, {register}, {}", value & 31),
            _ => format!("li t0, {value}; {kept}; {operation} a0, {register}, t0"),
        };
        writeln!(text, "{step}; csrr a1, {register}; sw a0, (s0); sw a1, 4(s0); addi s0, s0, 8").unwrap();
    }
    text + "end: " + REPORT + "\n"
}

#[test]
fn random_programs_agree_with_qemu() {
    for bits in [32, 64] {
        let (qemu, folder) = (format!("qemu-system-riscv{bits}"), TempDir::new().unwrap());
        if !have(&[AS, LD, &qemu]) {
            return;
        }
        std::fs::write(folder.path().join("test.s"), program(&mut Rng::with_seed(bits))).unwrap();
        tool(folder.path(), AS, &format!("-march=rv{bits}imac_zicsr -mno-relax test.s -o test.o"));
        tool(folder.path(), LD, &format!("-m elf{bits}lriscv -N -e 0x80000000 -Ttext=0x80000000 test.o -o test.elf"));
        let expected = tool(
            folder.path(),
            qemu,
            "-machine virt -nic none -bios none -display none -serial stdio -kernel test.elf",
        );
        assert_eq!(expected.len(), 8 * STEPS);

        let spec = format!(
            "machine rv{bits}; program \"test.elf\"; delta d {{ pre .pc == begin; post #pc == end; mod pc, t0, t1, a0, a1, s0, s1, mstatus, mie, mtvec, mscratch, mepc, mem[{RECORD}, {}]; }}",
            8 * STEPS
        );
        let system = &try_lower(&spec, folder.path()).unwrap().systems[0];
        let run = inputs(&[("has_user_mode", 1)]).pinned(system).run(system);
        assert_eq!(run.outcome, "met");
        assert_eq!(Vec::from_iter((RECORD..).take(8 * STEPS).map(|address| run.cell(address) as u8)), expected);
    }
}

#[test]
fn what_differs_between_harts_is_not_modelled() {
    for code in [
        "csrr a0, mcycle",
        "csrr a0, mip",
        "csrw mhartid, a0",
        "csrw mepc, a0",
        "csrs mstatus, a0",
        "mret",
        "amoadd.w a1, a1, (a0)",
    ] {
        let system = &lower(&format!("machine rv32; program {{ f: {code}; ret }} delta d {{ call f; }}"))[0];
        let outcome = inputs(&[("a0", 1)]).run(system).outcome;
        assert!(outcome.starts_with("cut: ") && outcome.contains("not modelled"), "{code}: {outcome}");
    }
}

#[test]
fn a_store_conditional_may_fail() {
    let delta = "delta d { call f; mod mem32[.a0]; post #a0 == 0; }";
    let system = &lower(&format!("machine rv32; program {{ f: lr.w a1, (a0); sc.w a0, a1, (a0); ret }} {delta}"))[0];
    let outcomes = [0, 1].map(|failures| inputs(&[("a0", 64), ("sc_failures", failures)]).run(system).outcome);
    assert_eq!(outcomes, ["met", "without: #a0 == 0"]);
}
