//! Linked programs, as GCC and Debian's libraries make them.

use tempfile::TempDir;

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
