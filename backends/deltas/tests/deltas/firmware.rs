//! The C examples as gcc compiles them, as they are and with a fault each.

use std::process::Command;

use super::*;

/// `None` without the compiler.
fn compiled(name: &str, level: &str, (right, wrong): (&str, &str)) -> Option<Vec<Task>> {
    let read =
        |extension| std::fs::read_to_string(examples().join(format!("isa/firmware/{name}.{extension}"))).unwrap();
    let (folder, text) = (tempfile::tempdir().unwrap(), read("c"));
    assert!(text.contains(right), "{right}");
    std::fs::write(folder.path().join(format!("{name}.c")), text.replace(right, wrong)).unwrap();
    let options = ["-march=rv32imac", "-mabi=ilp32", "-ffreestanding", "-g", level, "-c", &format!("{name}.c")];
    let status = Command::new("riscv64-unknown-elf-gcc").args(options).current_dir(folder.path()).status();
    assert!(status.is_ok() || std::env::var_os("TRIBUNAL_REQUIRE_TOOLS").is_none(), "gcc for RISC-V is not installed");
    let Ok(status) = status else {
        eprintln!("gcc for RISC-V is not installed, so nothing was compared");
        return None;
    };
    assert!(status.success(), "gcc failed on {name}.c at {level}");
    Some(sd(&read("sd"), folder.path()))
}

fn assert_proved_at_both_levels(name: &str, expected: &[&str]) {
    for tasks in ["-O0", "-O2"].into_iter().filter_map(|level| compiled(name, level, ("", ""))) {
        assert_eq!(outcomes(&tasks), expected);
    }
}

#[test]
fn lists_of_any_length() {
    assert_proved_at_both_levels("list", &["delta-proof"; 4]);
}

#[test]
fn a_driver_and_its_device() {
    assert_proved_at_both_levels("uart", &["delta-proof"; 2]);
}

#[test]
fn a_recursive_definition_and_a_read_too_many() {
    assert_proved_at_both_levels("sum", &["delta-proof", "trace"]);
}

#[test]
fn a_fault_gives_a_violation() {
    let faults = [
        ("list", "push", ("fresh->next = *top;", "fresh->next = NULL;")),
        ("list", "length", ("count++;", "count |= 1;")),
        ("list", "reverse", ("done = rest;", "done = done ? done : rest;")),
        ("uart", "uart_put", ("while (!(port->status & READY))\n        ;", "(void)port->status;")),
        ("uart", "uart_write", ("text[sent++]", "text[++sent]")),
        ("uart", "uart_write", ("return sent;", "port->status = 0; return sent;")),
        ("sum", "checksum", ("31 * sum", "33 * sum")),
    ];
    for (file, property, change) in faults {
        let tasks = compiled(file, "-O0", change).into_iter().flatten().filter(|task| task.property.name == property);
        tasks.for_each(|task| assert_eq!(outcomes(&[task]), ["trace"], "{change:?}"));
    }
}

#[test]
fn a_definition_that_does_not_decrease_proves_nothing() {
    let text = "machine rv32; program { f: ret } def up(n): u32 decreases n = up(n) + 1;
        delta d { call f; pre .a0 <u 3; post up(.a0) == 1; }";
    assert_eq!(outcomes(&sd(text, Path::new("."))), ["trace"]);
}

#[test]
fn a_false_claim_about_lists_devices_or_the_frame_is_not_proved() {
    let framed = "f: addi sp, sp, -16; sw a0, 12(sp); li a0, 0; addi sp, sp, 16; ret";
    let sum = "def sum(p, k): u32 decreases k = if k == 0 then 0 else sum(p, k - 1) + zext(.mem8[p + k - 1], 32);";
    let cases = [
        // A list's links and its other fields are apart, and so are two sets of links in the same nodes.
        (
            "f: beqz a0, out; li t0, 7; sw t0, 4(a0); out: ret",
            "",
            "list xs from .a0 link 0 size 8; mod xs.links, mem32[.a0 + 4]; post .a0 != 0 -> #mem32[.a0 + 4] == 99;",
        ),
        (
            "f: ret",
            "",
            "list xs from .a0 link 0 size 8; list ys from .a0 link 4 size 8; mod xs.links, ys.links; post .a0 == 0;",
        ),
        // A count of accesses comes back to zero after 2^32.
        (
            "f: li t0, 0; l: sw a1, (a0); addi t0, t0, 1; bnez t0, l; ret",
            "device d = mem32[.a0];",
            "post true; at l { invariant d.stores == #t0; decreases ~#t0; }",
        ),
        (framed, "", "post forall p in #sp - 4 .. #sp: #mem8[p] == .mem8[p];"),
        (framed, sum, "post sum(.a0, #a0) == 99;"),
        (framed, sum, "pre .a1 == 1; post forall i <u .a1: sum(.a0, i) == 99;"),
    ];
    for (code, declared, clauses) in cases {
        let text = format!("machine rv32; program {{ {code} }} {declared} delta d {{ call f; {clauses} }}");
        let task = &sd(&text, Path::new("."))[0];
        let mut settings = Settings::default();
        settings.steps = Some(100);
        let host = Host::new(settings, Some(&Z3));
        assert!(!Deltas.decide(task, &host).is_ok_and(|it| it.is_proof() && check(task, &it).is_ok()), "{clauses}");
    }
}
