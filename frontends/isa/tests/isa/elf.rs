//! Linked programs, as GCC and Debian's libraries make them.

use tempfile::TempDir;

use crate::gnu::{AS, LD};
use crate::support::{examples, globals, have, inputs, tool, try_lower};

const GCC: &str = "riscv64-unknown-elf-gcc";

#[test]
fn library_routines_compute_what_they_should() {
    if !have(&[GCC]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    tool(folder.path(), examples().join("routines/build"), "routines.elf");
    let spec = r#"machine rv32; program "routines.elf";
        delta clz { call __clzsi2; pre .a0 != 0; post #a0 == clz(.a0); }
        delta popcount { call __popcountsi2; post #a0 == popcount(.a0); }
        delta swap { call __bswapsi2; post #a0 == concat(.a0[7:0], .a0[15:8], .a0[23:16], .a0[31:24]); }
        delta shift { call __ashldi3; pre .a2 <u 64; post concat(#a1, #a0) == concat(.a1, .a0) << .a2; }
        delta product { call __mulsi3; post #a0 == .a0 * .a1; }
        delta quotient { call __udivsi3; pre .a1 != 0; post #a0 == .a0 /u .a1; }
        delta remainder { call __umodsi3; pre .a1 != 0; post #a0 == .a0 %u .a1; }
        delta copy { call memcpy; mod mem[.a0, .a2]; post #mem[.a0, .a2] == .mem[.a1, .a2]; }"#;
    let systems = try_lower(spec, folder.path()).unwrap().systems;
    let mut rng = fastrand::Rng::with_seed(1);
    for system in &systems[..7] {
        for _ in 0..40 {
            let [a0, a1] = [(); 2].map(|()| i64::from(rng.u32(..) >> rng.u32(..32) | 1));
            let run = inputs(&[("a0", a0), ("a1", a1), ("a2", rng.i64(0..64))]).run(system);
            assert_eq!(run.outcome, "met", "{} of {a0} and {a1}", system.properties[0].name);
        }
    }
    assert!(!globals(&systems[1]).contains(&"mem"));
    let run = inputs(&[("a0", 0x900), ("a1", 0x800), ("a2", 3)]).memory(0x800, b"abcd").run(&systems[7]);
    assert_eq!((&*run.outcome, run.cell(0x902), run.cell(0x903)), ("met", b'c'.into(), 0));
}

const C_PROGRAM: &str = r#"
    static const unsigned short squares[] = {0, 1, 4, 9, 16, 25, 36, 49};
    int counter;
    __attribute__((noinline)) static int odd(int x) { return 2 * x + 1; }
    __attribute__((noinline)) static int less(int x) { return x - 1; }
    static int (*const steps[])(int) = {odd, less, odd};
    int pick(unsigned key, int x) {
        switch (key) {
            case 0: return x + 3;
            case 1: return odd(x) + 1;
            case 2: return squares[x & 7];
            case 3: return steps[x % 3u](x) - 1;
            case 4: return "tribunal"[x & 7];
            case 5: return counter += x;
            case 6: return x * x / 7;
            default: return 0;
        }
    }"#;

#[test]
fn compiled_c_runs_under_every_code_model() {
    if !have(&[GCC]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("pick.c"), C_PROGRAM).unwrap();
    for options in ["-O2", "-O0", "-Os -mcmodel=medany -msave-restore", "-O2 -mcmodel=medany -mno-relax", "-O2 -S"] {
        let common = "-march=rv32imc -mabi=ilp32 -nostdlib -msmall-data-limit=0 -Wl,-e,0 pick.c -lgcc -o pick";
        tool(folder.path(), GCC, &format!("{options} {common}"));
        let spec = r#"machine rv32; program "pick"; delta d { call pick; mod counter; post #a0 == .a7; }"#;
        let system = &try_lower(spec, folder.path()).unwrap().systems[0];
        for (key, expected) in [(0, 10), (1, 16), (2, 49), (3, 5), (4, b'l'.into()), (5, 7), (6, 7), (7, 0)] {
            let start = inputs(&[("a0", key), ("a1", 7), ("a7", expected)]).pinned(system);
            assert_eq!(start.run(system).outcome, "met", "case {key} with {options}");
        }
    }
}

/// Links `f` from assembly, and gives its bytes.
fn link(folder: &TempDir, assembly: &str, options: &str) -> Vec<u8> {
    std::fs::write(folder.path().join("f.s"), assembly).unwrap();
    tool(folder.path(), AS, "-march=rv32im -mno-relax f.s -o f.o");
    tool(folder.path(), LD, &format!("-m elf32lriscv {options} f.o -o f"));
    std::fs::read(folder.path().join("f")).unwrap()
}

#[test]
fn a_file_is_refused_if_its_sections_are_not_what_runs() {
    if !have(&[AS, LD]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    let load = |bytes: Vec<u8>| {
        std::fs::write(folder.path().join("f"), bytes).unwrap();
        try_lower("machine rv32; program \"f\";", folder.path()).err().unwrap_or_default()
    };
    let indirect = ".type g, @gnu_indirect_function\ng: ret\nf: call g\n";
    assert!(load(link(&folder, indirect, "-e 0")).contains("the dynamic relocations in `.rela"));
    let interpreted = "ret\n.section .interp, \"a\"\n.string \"ld.so\"\n";
    assert!(load(link(&folder, interpreted, "-e 0")).contains("a dynamic loader"));
    let plain = link(&folder, "f: la a0, f\n", "-e 0 --emit-relocs");
    assert_eq!(load(plain.clone()), "");
    let (mut headless, mut shifted) = (plain.clone(), plain);
    const SECTION_TABLE: [std::ops::Range<usize>; 2] = [32..36, 48..52];
    SECTION_TABLE.into_iter().for_each(|field| headless[field].fill(0));
    assert!(load(headless).contains("no section headers"));
    let segments = usize::from(shifted[44]);
    shifted[52..].chunks_mut(32).take(segments).for_each(|segment| segment[4] += 4);
    assert!(load(shifted).contains("do not put the section `.text` at its address"));
}

#[test]
fn code_in_a_writable_section_runs_but_is_not_taken_as_constant() {
    if !have(&[AS, LD]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    link(
        &folder,
        "get: lw a0, mode; ret\nset: sw a1, (a0); ret\n.data\nmode: .word 7\n.size mode, 4\n",
        "-e 0 -N -Ttext=0x1000",
    );
    let spec = "machine rv32; program \"f\"; delta free { call get; post #a0 == 7; }
        delta kept { call get; env mode; post #a0 == 7; } delta set { call set; mod mem32[.a0]; }";
    let systems = try_lower(spec, folder.path()).unwrap().systems;
    let run = |system: usize, a0| inputs(&[("a0", a0)]).run(&systems[system]).outcome;
    assert_eq!([run(0, 0), run(1, 0), run(2, 0x1014)], ["without: #a0 == 7", "met", "met"]);
    assert!(run(2, 0x1010).ends_with("may store into the code or read-only data"));
}

#[test]
fn only_files_of_this_machine_are_loaded_and_damage_is_survived() {
    if !have(&[GCC]) {
        return;
    }
    let (folder, spec) = (TempDir::new().unwrap(), "machine rv32; program \"f\"; delta d { call __clzsi2; }");
    std::fs::write(folder.path().join("f.s"), "ret\n").unwrap();
    for (options, fault) in [("-c", "for another machine"), ("-nostdlib", "for another machine")] {
        tool(folder.path(), GCC, &format!("{options} f.s -o f"));
        assert!(try_lower(spec, folder.path()).unwrap_err().contains(fault));
    }
    tool(folder.path(), examples().join("routines/build"), "f");
    let (whole, mut rng) = (std::fs::read(folder.path().join("f")).unwrap(), fastrand::Rng::with_seed(2));
    let accepted = (0..400).filter(|_| {
        let mut bytes = whole.clone();
        (0..8).for_each(|_| bytes[rng.usize(..whole.len())] = [0, 0xff, rng.u8(..)][rng.usize(..3)]);
        std::fs::write(folder.path().join("f"), bytes).unwrap();
        try_lower(spec, folder.path()).is_ok()
    });
    assert!((50..390).contains(&accepted.count()));
}
