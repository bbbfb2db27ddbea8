//! Bad input gets a position and a cause.

use tempfile::TempDir;

use crate::gnu::RV32;
use crate::support::{examples, try_lower};

fn assert_refused(text: &str, expected: &str) {
    let error = try_lower(text, &examples()).expect_err(text);
    assert!(error.contains(expected), "{text:.200}\ngave {error}");
}

#[test]
fn faults_in_assembly() {
    for (assembly, expected) in [
        ("frob a0", "2:1: this machine has no instruction `frob`"),
        ("addi a0, a0, 2048", "2048 is out of range for `imm`"),
        ("li a0, 0x100000000", "does not take these operands"),
        ("add a0, a1", "expected `add rd, rs1, rs2` or"),
        ("add a0, a1, a9", "`a9` is not defined"),
        ("j nowhere", "`nowhere` is not defined"),
        ("j 1b", "there is no label `1:` in that direction"),
        ("j . + 1", "is not aligned"),
        ("f: nop\nf: nop", "3:1: `f` is defined twice"),
        (".byte 256", "256 does not fit in 8 bits"),
        (".byte 1\nnop", "3:1: an instruction must start at a multiple of 2"),
        (".byte 1\n.balign 4\nnop", "put `.balign 2, 0` before it"),
        (".bss\n.byte 1", "`.bss` holds only zeros"),
        (".section .mine\nx: .byte 1", "`.mine` is not loaded into memory"),
        (".section .tdata", "thread-local sections are not supported"),
        (".section .a, \"axG\", @progbits, group", "the section flag `G` is not supported"),
        (".section .a, \"a\", @progbits, unique, 1", "`unique` is not supported"),
        (".section .text, \"awx\"", "`.text` has other flags already"),
        (".text 1", "`.text` is not supported, or not with these arguments"),
        (".p2align 64", "an alignment is a power of two"),
        (".data\n.byte 1\n.balignw 4, 7", "does not divide a gap of 3"),
        (".org x\n.data\nx:", "or an address in this section"),
        (".equiv a, 1\n.equiv a, 2", "`a` is defined twice"),
        (".option relax", "`.option relax` is not supported"),
        (".option pic\nf: la a0, f", "`la` is not supported under `.option pic`"),
        (".attribute arch, \"rv32i2p1_zbb1p0\"", "not supported with `zbb`"),
        (".attribute arch, \"rv64i\"", "not supported with `rv64i`"),
        (".type f, @gnu_indirect_function", "`.type` is not supported"),
        (".byte '\\0'", "only in double quotes"),
        (".word time", "`time` is not defined"),
        ("j f\n.end\nf: nop", "`f` is not defined"),
        (".macro m", "`.macro` is not supported"),
        (".zero 1 << 30", "fills more than"),
        (".set a, b\n.set b, a", "is not defined"),
        (".word 1 / 0", "divides by zero"),
        (".ascii \"open", "not closed"),
        ("a: .zero b - a + 1\nb:", "never settle"),
    ] {
        assert_refused(&format!("machine rv32; program {{\n{assembly}\n}}"), expected);
    }
    assert_refused("machine rv32; program { nop", "1:23: this brace is never closed");
    assert_refused("machine h316; program {\n ORG '1000\n LDA '2000\n}", "3:2: 1024 is out of range for `target`");
    assert_refused("machine h316; program {\n HLT\n ORG '1000\n HLT\n}", "two things at '1000");
}

#[test]
fn faults_in_deltas() {
    for (clauses, expected) in [
        ("call g;", "`g` is not defined"),
        ("call k;", "not the address of an instruction"),
        ("post true;", "say where this starts"),
        ("call f; pre #a0 == 0;", "only the start is known here"),
        ("call f; post a0 == 0;", "write `.a0` for the start"),
        ("call f; post #a0 < 1;", "write `<u` or `<s`"),
        ("call f; post #a0 == .a0[7:0];", "expected u32, found u8"),
        ("call f; post #a0[7:0] == 256;", "256 does not fit in 8 bits"),
        ("call f; post #a0[32] == 0;", "with constants below 32"),
        ("call f; post #a0;", "expected bool, found u32"),
        ("call f; post 1 <u #a0 <u 3;", "comparisons do not chain"),
        ("call f; post #mem[.a0, .a1] == 0;", "its length is a constant"),
        ("call f; post #f == 0;", "labels no data"),
        ("call f; mod q;", "neither a register nor a data label"),
        ("call f; post loop(1);", "a definition cannot use itself"),
        ("call f; at f { decreases true; }", "a measure is a word or an integer"),
        ("call f; } delta d { call f;", "another delta has this name"),
    ] {
        let file = "machine rv32; program { f: ret\nk: .word 1 } def loop(x) = loop(x);";
        assert_refused(&format!("{file} delta d {{ {clauses} }}"), expected);
    }
    assert_refused("machine z80;", "the machines are `rv32`, `rv64` and `h316`");
    assert_refused("machine rv32; program \"missing.s\";", "1:23: cannot read");
    assert_refused("machine rv32; program \"routines\";", "it is not a file");
    assert_refused("machine h316; program {\nf HLT\n} delta d { call f; }", "no calling convention");
    assert_refused("places a, b: int; a in b; disjoint(a, b);", "makes `a` disjoint from itself");
    assert_refused("places a: int; delta d { post #b == 0; }", "`b` is not a place");
}

#[test]
fn deep_nesting_is_refused() {
    for piece in ["(", "-", "if true then ", "#mem8[", "forall i <u 2: "] {
        assert_refused(&format!("places a: int; delta d {{ post {}", piece.repeat(100_000)), "nests more than");
    }
    assert_refused(&format!("places a: int; delta d {{ post .a{}", "[0]".repeat(100_000)), "nests more than");
    assert_refused(&format!("machine rv32; program {{ .word {} }}", "(".repeat(100_000)), "nests more than");
    assert_refused(
        &format!("places a: int; delta d {{ post {}true; }}", "forall i < 64: ".repeat(8)),
        "expands too far",
    );
}

#[test]
fn a_fault_in_another_file_has_that_files_position() {
    let folder = TempDir::new().unwrap();
    let refusal = |name: &str, content: &[u8], text: &str| {
        std::fs::write(folder.path().join(name), content).unwrap();
        try_lower(text, folder.path()).unwrap_err()
    };
    assert!(refusal("a.s", b"nop\n  frob", "machine rv32; program \"a.s\";").starts_with("1:23: a.s:2:3: "));
    assert!(refusal("a.elf", b"\x7fELF\x01\x01", "machine rv32; program \"a.elf\";").contains("cannot load a.elf"));
    let text = "machine \"m.isa\"; program { f: op } delta d { pre .pc == f; }";
    for (description, expected) in [
        ("instruction \"op\" = 0b101 {}", "m.isa:2:13: its 3 bits do not fill whole cells"),
        ("instruction \"op\" = 0x00 { post #q == 1; }", "m.isa:2:33: `q` is not a place"),
        ("instruction \"op\" = 0x00 { post #pc <u 1; }", "made of equations"),
        ("alias \"op\" = \"op\", \"op\";", "never come to an instruction"),
    ] {
        let error = refusal("m.isa", format!("memory u8 -> u8;\n{description}").as_bytes(), text);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn an_include_is_found_by_its_tokens() {
    let (folder, bundled) = (TempDir::new().unwrap(), include_str!("../../machines/rv32.isa"));
    let lower = |description: &str| {
        std::fs::write(folder.path().join("m.isa"), description).unwrap();
        try_lower("machine \"m.isa\"; program { f: ret } delta d { call f; }", folder.path())
    };
    for directive in ["include  riscv ;", "// include riscv;\ninclude riscv;", "include // shared\nriscv;"] {
        let description = bundled.replace("include riscv;", directive);
        lower(&description).expect(directive);
        let (error, line) = (lower(&format!("{description}frob;")).unwrap_err(), description.lines().count() + 1);
        assert!(error.contains(&format!("m.isa:{line}:1: ")), "{error}");
    }
}

#[test]
fn an_architecture_has_the_machines_width() {
    let text = |architecture: &str| {
        let program = format!(".attribute arch, \"{architecture}\"\nf: ret");
        format!("machine rv64; program {{\n{program}\n}} delta d {{ call f; }}")
    };
    try_lower(&text("rv64i2p1_m2p0_a2p1_c2p0"), &examples()).unwrap();
    assert_refused(&text("rv32i2p1"), "not supported with `rv32i2p1`");
}

/// Cuts, repeats or replaces a few characters.
fn damage(rng: &mut fastrand::Rng, text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..3) {
        let (at, other) = (rng.usize(..characters.len()), characters[rng.usize(..characters.len())]);
        match rng.u8(..4) {
            0 => _ = characters.remove(at),
            1 => characters.insert(at, rng.choice("é'\"\\0189-*.#".chars().collect::<Vec<_>>()).unwrap()),
            _ => characters[at] = other,
        }
    }
    characters.into_iter().collect()
}

#[test]
fn damaged_sources_give_valid_models_or_errors() {
    let (mut rng, folder, mut accepted) = (fastrand::Rng::with_seed(11), TempDir::new().unwrap(), 0);
    let read = |name: &str| std::fs::read_to_string(examples().join(name)).unwrap();
    for text in ["fill.sd", "irs.sd", "places.sd", "calls.sd"].map(read) {
        accepted += (0..300).filter(|_| try_lower(&damage(&mut rng, &text), folder.path()).is_ok()).count();
    }
    let with_path = read("calls.sd").replace("rv32", "\"toy.isa\"");
    for (description, text, rounds) in [(read("toy.isa"), read("toy.sd"), 600), (RV32.to_owned(), with_path, 100)] {
        for _ in 0..rounds {
            std::fs::write(folder.path().join("toy.isa"), damage(&mut rng, &description)).unwrap();
            accepted += usize::from(try_lower(&text, folder.path()).is_ok());
        }
    }
    assert!((100..1500).contains(&accepted), "{accepted}");
}
