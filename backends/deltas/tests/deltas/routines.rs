//! Loops in the shapes that libraries use, with one instruction changed at a time.

use super::*;

const MULTIPLY: &str = "machine rv32; program {
f:      mv   a3, a1
        mv   a1, a0
        li   a0, 0
more:   beqz a1, done
        andi t0, a1, 1
        srli a1, a1, 1
        beqz t0, even
        add  a0, a0, a3
even:   slli a3, a3, 1
        j    more
done:   ret
}
delta d { call f; post #a0 == .a0 * .a1; at more { invariant #a0 + #a1 * #a3 == .a0 * .a1; } }";

const COPY: &str = "machine rv32; program {
f:      add  a2, a1, a2
        beq  a1, a2, done
more:   lbu  t0, 0(a1)
        addi a1, a1, 1
        sb   t0, 0(a0)
        addi a0, a0, 1
        bne  a1, a2, more
done:   ret
}
delta d { call f; pre .a0 - .a1 >=u .a2; mod mem[.a0, .a2]; post forall i <u .a2: #mem8[.a0 + i] == .mem8[.a1 + i]; }";

#[test]
fn a_changed_instruction_turns_a_proof_into_a_violation() {
    let changes = [
        (MULTIPLY, [("add  a0", "xor  a0"), ("srli", "srai")]),
        (COPY, [("0(a0)", "1(a0)"), ("addi a0, a0, 1", "addi s0, a0, 1")]),
    ];
    for (text, changes) in changes {
        assert_eq!(outcomes(&sd(text, Path::new("."))), ["delta-proof"]);
        for (right, wrong) in changes {
            let task = sd(&text.replace(right, wrong), Path::new(".")).remove(0);
            assert!(!decide(&task).unwrap().is_proof(), "{wrong}");
        }
    }
}
