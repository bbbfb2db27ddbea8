//! Random state deltas about short RV32 routines with small inputs, as text.

use fastrand::Rng;

use crate::{one_in, pick};

const REGISTERS: [&str; 3] = ["a0", "a1", "a2"];

pub fn sd(rng: &mut Rng) -> String {
    let length = rng.usize(2..7);
    let body: String = (0..length).map(|line| format!("l{line}: {}\n", instruction(rng, line, length))).collect();
    let (before, after, hint) = match rng.u8(..8) {
        0 | 1 => ("again: beqz a3, out\naddi a3, a3, -1\n", "j again\n", "  at again { decreases #a3; }\n"),
        2 => ("again: beqz a1, out\n", "j again\n", ""),
        _ => ("", "", ""),
    };
    let bound = pick(rng, &[2, 8, 64, 1024]);
    let post = match rng.u8(..4) {
        0 => format!("#{0} == .{0}", pick(rng, &REGISTERS)),
        1 => format!("#{} != #{} + {bound}", pick(rng, &REGISTERS), pick(rng, &REGISTERS)),
        _ => format!("#{} {} {bound}", pick(rng, &REGISTERS), pick(rng, &["<u", "<s", "!="])),
    };
    let pre = format!(".a0 <u 8 && .a1 <u 4 && .a2 == {} && .a3 <=u 2", rng.u8(..9));
    format!(
        "machine rv32;\nprogram {{\nstart: nop\n{before}{body}l{length}: nop\n{after}out: ret\n}}\n\
         delta claim {{\n  call start;\n  pre {pre};\n  post {post};\n{hint}}}\n"
    )
}

fn instruction(rng: &mut Rng, line: usize, length: usize) -> String {
    let [target, a, b] = [(); 3].map(|()| pick(rng, &REGISTERS));
    if one_in(rng, 4) {
        format!("{} {a}, {b}, l{}", pick(rng, &["beq", "bne", "blt", "bgeu"]), rng.usize(line + 1..=length))
    } else if rng.bool() {
        format!("{} {target}, {a}, {b}", pick(rng, &["add", "sub", "and", "or", "xor", "sltu", "srl"]))
    } else {
        format!("{} {target}, {a}, {}", pick(rng, &["addi", "andi", "ori", "slli", "srai", "slti"]), rng.u8(..8))
    }
}
