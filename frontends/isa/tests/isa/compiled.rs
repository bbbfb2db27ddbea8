//! C as gcc compiles it: objects and archives, debugging information, and frames whose slots are variables.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use tempfile::TempDir;
use tribunal_ir::System;

use crate::support::{globals, have, inputs, lower, tool, try_lower};

const GCC: &str = "riscv64-unknown-elf-gcc";
const PROGRAMS: u64 = 24;
const FUNCTIONS: usize = 4;
const START: &str = "unsigned f0(unsigned, unsigned *);
    void _start(void) {
        static unsigned result, cell;
        result = f0(7, &cell);
        register long a0 __asm__(\"a0\") = 1, a1 __asm__(\"a1\") = (long)&result, a2 __asm__(\"a2\") = 4, a7 __asm__(\"a7\") = 64;
        __asm__ volatile(\"ecall; li a0, 0; li a7, 93; ecall\" : : \"r\"(a0), \"r\"(a1), \"r\"(a2), \"r\"(a7) : \"memory\");
    }";

fn compile(folder: &Path, name: &str, text: &str, options: &str) {
    std::fs::write(folder.join(format!("{name}.c")), text).unwrap();
    tool(folder, GCC, &format!("-w -ffreestanding {options} -c {name}.c"));
}

fn systems(text: &str, spec: &str) -> Result<Vec<System>, String> {
    let folder = TempDir::new().unwrap();
    compile(folder.path(), "m", text, "-march=rv32imac -mabi=ilp32 -g");
    try_lower(&format!("machine rv32; program \"m.o\";\n{spec}"), folder.path()).map(|program| program.systems)
}

/// Each function calls only later ones, and may let the addresses of its variables get about.
fn random_program(rng: &mut Rng) -> String {
    let mut text = "unsigned *shared; const unsigned table[4] = {3, 5, 7, 11};\n".to_owned();
    for own in (0..FUNCTIONS).rev() {
        let (mut body, is_private) = (String::new(), rng.bool());
        for _ in 0..rng.usize(2..7) {
            let (callee, number) = (rng.usize(own..FUNCTIONS) + 1, rng.u32(1..100));
            let pointer = ["p", "p", "&y", "&cells[1]", "&cells[x & 3]", "&both.whole"]
                [rng.usize(..if is_private { 2 } else { 6 })];
            body += &match rng.u8(..12) {
                0..4 if callee < FUNCTIONS => format!("x += f{callee}(y + {number}, {pointer});"),
                0 | 4 => format!("for (unsigned char i = 0; i < (x & 3); i++) y = y * {number} + i;"),
                1 | 5 => format!("*p += x ^ {number};"),
                6 | 9 if is_private => format!("cells[1] += both.parts[1] + {number};"),
 6 => format!("cells[y & 3] = x + {number}; y += cells[2];"),
                7 => format!("both.parts[{}] = x; y ^= both.whole;", number % 4),
                8 => format!("shared = {pointer}; *shared += {number}; x += y;"),
                9 => "for (unsigned *q = cells; q < cells + 4; q++) x += *q;".into(),
                10 => "switch (x % 6) { case 0: y++; case 1: y *= 3; break; case 2: y = 9; case 3: x--; break; case 4: x = y; }".into(),
                _ => "x += table[y & 3];".into(),
            };
        }
        let locals =
            "unsigned y = x + 1, cells[4] = {x, 1, 2, 3}; union { unsigned whole; char parts[4]; } both = {x};";
        writeln!(text, "__attribute__((noinline)) unsigned f{own}(unsigned x, unsigned *p) {{ {locals} {body} return x + y + *p + both.whole + cells[1]; }}").unwrap();
    }
    text
}

#[test]
fn random_objects_give_what_they_give_under_qemu() {
    if !have(&[GCC, "qemu-riscv32", "qemu-riscv64"]) {
        return;
    }
    let (folder, mut with_slots) = (TempDir::new().unwrap(), 0);
    let rounds = std::env::var("TRIBUNAL_ROUNDS").map_or(PROGRAMS, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let (bits, target) = [(32, "-march=rv32imac -mabi=ilp32"), (64, "-march=rv64imac -mabi=lp64 -mcmodel=medany")]
            [seed as usize % 2];
        let (text, level) =
            (random_program(&mut Rng::with_seed(seed)), ["-O0", "-O2", "-O0", "-Os"][seed as usize / 2 % 4]);
        compile(folder.path(), "m", &text, &format!("{target} {level} -g"));
        compile(folder.path(), "start", START, target);
        tool(folder.path(), GCC, &format!("{target} -nostdlib -Wl,--no-relax start.o m.o -lgcc -o m.elf"));
        let result = u32::from_le_bytes(tool(folder.path(), format!("qemu-riscv{bits}"), "m.elf").try_into().unwrap());
        let delta = format!("delta d {{ call f0; mod mem32[.a1], shared; post #a0[31:0] == {result}; }}");
        let system =
            &try_lower(&format!("machine rv{bits}; program \"m.o\"; {delta}"), folder.path()).unwrap().systems[0];
        let start = inputs(&[("a0", 7), ("x", 7), ("a1", 0x5000_0000), ("p", 0x5000_0000)]);
        assert_eq!(start.pinned(system).run(system).outcome, "met", "seed {seed}, {level}:\n{text}");
        with_slots += u64::from(globals(system).iter().any(|name| name.contains("[-")));
    }
    assert!(with_slots > rounds / 4, "{with_slots}");
}

#[test]
fn a_store_that_may_reach_a_slot_is_not_modelled() {
    let code = "f: addi sp, sp, -16; sw a1, 8(sp); sw zero, (a0); lw a0, 8(sp); addi sp, sp, 16; ret";
    let system = &lower(&format!("machine rv32; program {{ {code} }} delta d {{ call f; post #a0 == .a1; }}"))[0];
    let outcome = |a0| inputs(&[("a0", a0), ("a1", 5)]).run(system).outcome;
    assert!(globals(system).contains(&"stack[-8]"));
    assert_eq!([outcome(0x7000_0000 - 12), outcome(0x7000_0000 - 4)], ["met", "met"]);
    assert!(outcome(0x7000_0000 - 11).contains("may reach a variable") && outcome(0x7000_0000 - 5).starts_with("cut"));
}

#[test]
fn a_claim_about_the_frame_sees_it_in_memory() {
    let code = "f: sw a1, -8(sp); addi a0, sp, -8; ret";
    for post in ["#mem32[#a0] == .a1", "#mem32[.sp - 8] == .a1"] {
        let system = &lower(&format!("machine rv32; program {{ {code} }} delta d {{ call f; post {post}; }}"))[0];
        assert_eq!(inputs(&[("a1", 5)]).run(system).outcome, "met");
    }
}

#[test]
fn arguments_fields_and_lines_have_their_names() {
    if !have(&[GCC]) {
        return;
    }
    let text = "typedef struct { char tag; struct { short low, high; } range; } box;
        int f(long long wide, box *b, signed char k) {
            return b->range.high + k + (wide >> 32);
        }";
    let post = "post #a0 == sext(.box.range.high[.b], 32) + sext(.k, 32) + .wide[63:32] && sizeof(box) == 6 && box.range == 2;";
    let system = &systems(text, &format!("delta d {{ call f; {post} }}")).unwrap()[0];
    let start =
        inputs(&[("a1", 1), ("wide", 1 << 32), ("a2", 64), ("b", 64), ("a3", -2), ("k", -2)]).memory(68, &[9u8]);
    let run = start.run(system);
    assert_eq!((&*run.outcome, run.get("a0")), ("met", Some(8)));
    assert!(system.model.rules.values().any(|rule| system.model.describe(rule.span).as_deref() == Some("m.c:3")));
    for (clause, fault) in [
        ("post .box.size[.b] == 0;", "`box` has no field `size`"),
        ("post #k == 0;", "write `.k`"),
        ("at loop 1 { invariant true; }", "loops number 0"),
    ] {
        let error = systems(text, &format!("delta d {{ call f; {clause} }}")).err().unwrap();
        assert!(error.starts_with("2:") && error.contains(fault), "{error}");
    }
}

#[test]
fn an_archive_gives_the_members_that_are_needed() {
    if !have(&[GCC]) {
        return;
    }
    let (folder, target) = (TempDir::new().unwrap(), "-march=rv32im -mabi=ilp32");
    compile(folder.path(), "a", "int g(void), h(void); int f(int x) { return x ? h() : g() + 1; }", target);
    compile(folder.path(), "b", "int g(void) { return 41; }", target);
    compile(folder.path(), "c", "int g(void) { return 0; } int unused(void) { return 0; }", target);
    tool(folder.path(), "riscv64-unknown-elf-ar", "rcs lib.a b.o c.o");
    let load = |files| {
        try_lower(&format!("machine rv32; program {files}; delta d {{ call f; post #a0 == 42; }}"), folder.path())
    };
    let system = &load("\"a.o\", \"lib.a\"").unwrap().systems[0];
    assert_eq!(inputs(&[]).run(system).outcome, "met");
    assert_eq!(
        inputs(&[("a0", 1)]).run(system).outcome,
        "cut: the run needs `h`, which none of the program's files defines"
    );
    assert!(load("\"a.o\", \"b.o\", \"c.o\"").err().unwrap().ends_with("`g` is defined twice"));
}

#[test]
fn a_damaged_object_is_survived() {
    if !have(&[GCC]) {
        return;
    }
    let (folder, mut rng) = (TempDir::new().unwrap(), Rng::with_seed(5));
    compile(folder.path(), "m", &random_program(&mut rng), "-march=rv32imac -mabi=ilp32 -g -O1");
    let whole = std::fs::read(folder.path().join("m.o")).unwrap();
    let accepted = (0..300).filter(|_| {
        let mut bytes = whole.clone();
        (0..8).for_each(|_| bytes[rng.usize(..whole.len())] = [0, 0xff, rng.u8(..)][rng.usize(..3)]);
        std::fs::write(folder.path().join("m.o"), bytes).unwrap();
        try_lower("machine rv32; program \"m.o\"; delta d { call f3; }", folder.path()).is_ok()
    });
    assert!((20..295).contains(&accepted.count()));
}

#[test]
fn a_name_with_two_meanings_is_refused() {
    if !have(&[GCC]) {
        return;
    }
    let text = "int n; int first(int s1) { return s1; } int shadow(int n) { return n; }";
    for claim in ["call first; post #a0 == .s1;", "call shadow; post #a0 == .n;"] {
        let error = systems(text, &format!("delta d {{ {claim} }}")).err().unwrap();
        assert!(error.contains("is a variable of the routine, and also a register or a label"), "{error}");
    }
}

#[test]
fn a_truth_value_is_passed_as_zero_or_one() {
    if !have(&[GCC]) {
        return;
    }
    let system = &systems("int f(_Bool b) { return b; }", "delta d { call f; post #a0[7:0] == .b; }").unwrap()[0];
    let outcome = |value| inputs(&[("a0", value), ("b", value)]).run(system).outcome;
    assert_eq!([outcome(1), outcome(2)], ["met", "not a start"]);
}

#[test]
fn objects_are_linked_as_by_the_linker() {
    if !have(&[GCC]) {
        return;
    }
    let (folder, target) = (TempDir::new().unwrap(), "-march=rv32imac -mabi=ilp32");
    let sources = [
        ("weak", "__attribute__((weak)) const int v = 5; int f(void) { return *(volatile const int *)&v; }"),
        ("strong", "const int v = 7;"),
        ("aligned", "__asm__(\".globl f; f: lla a0, h; andi a0, a0, 15; ret; .balign 16; h: ret\");"),
        ("scripted", "extern char _sbss[], _ebss[]; int f(void) { return _ebss - _sbss; }"),
    ];
    sources.iter().for_each(|(name, text)| compile(folder.path(), name, text, target));
    let outcome = |files, result| {
        let text = format!("machine rv32; program {files}; delta d {{ call f; post #a0 == {result}; }}");
        let system = &try_lower(&text, folder.path()).unwrap().systems[0];
        inputs(&[]).pinned(system).run(system).outcome
    };
    assert_eq!([outcome("\"weak.o\", \"strong.o\"", 7), outcome("\"aligned.o\"", 0)], ["met", "met"]);
    assert!(outcome("\"scripted.o\"", 0).contains("bss`, which none of the program's files defines"));
}

#[test]
fn a_device_is_neither_memory_nor_stack() {
    for (place, post, fault) in [
        (".a0", "#mem32[.a0] == .a1", "reads the device `d` as memory"),
        (".sp - 4", "true", "cannot lie in the stack"),
    ] {
        let claim = format!("device d = mem32[{place}]; delta x {{ call f; mod d; post {post}; }}");
        let error = try_lower(&format!("machine rv32; program {{ f: sw a1, (a0); ret }} {claim}"), Path::new("."));
        assert!(error.err().unwrap().contains(fault));
    }
}
