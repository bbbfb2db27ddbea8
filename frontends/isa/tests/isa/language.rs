//! Expressions, axioms, a user's machine, and files as people save them.

use std::fmt::Write;

use tempfile::TempDir;

use crate::support::{example, examples, inputs, lower, open_facts, try_lower};

#[test]
fn expressions_mean_what_the_manual_says() {
    let facts = [
        "#a0 == 0xfffffff9 && .a0 <s 0 && .a0 >u 0 && .a0 >=s -7 && .a0 <=u -7",
        ".a0 /s 2 == -3 && .a0 %s 2 == -1 && .a0 /u 2 == 0x7ffffffc && .a0 %u 2 == 1",
        ".a0 >>s 1 == -4 && .a0 >>u 28 == 15 && .a0 >> 28 == 15 && 1 << .a1 == 32 && .a1 << .a1[1:0] == 10",
        "int(.a0) == 0xfffffff9 && sint(.a0) == -7 && sint(.a0) * 2 < 0 && sint(.a0) as u8 == 0xf9",
        "zext(.a0[7:0], 16) == 0xf9 && sext(.a0[7:0], 16) == 0xfff9 && concat(.a1[3:0], .a0[3:0]) == 0x59",
        "popcount(.a0) == 30 && clz(.a1) == 29 && ctz(.a1 - 1) == 2 && clz(.a1 - 5) == 32",
        "(if .a1 == 5 then 1 else 0) + (.a1 == 6) as int + 4 == .a1",
        ".a1 & 4 == 4 && .a1 | 2 ^ 1 == 7 && ~.a1 == -6 && .a1[.a1 - 3] == 1",
        "(false -> false -> false) && (true <-> .a1 != 0) && !(.a1 == 0 || false)",
        "(forall i <u .a1: i <u 5) && !(forall i <u .a1: i <u 4) && (exists i in 2..4: .a1[i] == 1)",
        ".mem32[.a1] == 0x04030201 && .mem[.a1 + 1, 2] == 0x0302 && #mem[.a1, .a1] == .mem[.a1, .a1]",
        "double(double(.a1)) == 20 && .pc == f && #pc == .ra && .x10 == .a0 && .zero == 0",
    ];
    for fact in facts {
        let delta = |post: &str| format!("delta \"{}\" {{ call f; post {post}; }}", post.len());
        let text = format!(
            "machine rv32; program {{ f: ret }} def double(x) = x + x; {} {}",
            delta(fact),
            delta(&format!("!({fact})"))
        );
        let start = inputs(&[("a0", -7), ("a1", 5)]).memory(5, &[1u8, 2, 3, 4]);
        let outcomes: Vec<bool> = lower(&text).iter().map(|system| start.run(system).outcome == "met").collect();
        assert_eq!(outcomes, [true, false], "{fact}");
    }
}

#[test]
fn an_axiom_is_lost_when_its_env_may_change() {
    let run = |layout: &str| {
        let text = format!(
            "places n, e, w: int; {layout}
             axiom up {{ env e; pre .n < 3; mod n; post #n == .n + 1 && #e == .e && #w == .w; }}
             delta d {{ pre .n == 0; mod n; post #n == 3; }}"
        );
        inputs(&[]).run(&lower(&text)[0]).outcome
    };
    assert_eq!([run("disjoint(n, w); e in w;"), run("disjoint(n, e);")], ["met", "met"]);
    assert_eq!(run("disjoint(n, w);"), "without: #n == 3");
}

#[test]
fn a_user_describes_a_machine_in_a_file() {
    let system = &example("toy.sd")[0];
    for (count, times) in [(0, 9), (3, 5), (200, 2)] {
        assert_eq!(inputs(&[("pc", 0), ("r0", count), ("r1", times)]).run(system).outcome, "met");
    }
}

#[test]
fn line_ends_and_marks_change_nothing() {
    for name in ["fill.sd", "irs.sd", "places.sd"] {
        let clean = std::fs::read_to_string(examples().join(name)).unwrap();
        let saved = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"));
        assert_eq!(lower(&saved), lower(&clean), "{name}");
    }
}

#[test]
fn every_example_survives_the_text_form() {
    for name in ["abs.sd", "fill.sd", "irs.sd", "places.sd", "calls.sd"] {
        let text = tribunal_ir::text::print(&tribunal_ir::Program { systems: example(name) });
        assert_eq!(tribunal_ir::text::print(&tribunal_ir::text::parse("test.tir", &text).unwrap()), text);
    }
}

#[test]
fn long_programs_and_long_sums_are_lowered() {
    let (folder, mut assembly) = (TempDir::new().unwrap(), "f:\n".to_owned());
    (0..100_000).for_each(|line| writeln!(assembly, "l{line}: add a0, a0, a1").unwrap());
    std::fs::write(folder.path().join("long.s"), assembly + "ret").unwrap();
    let text =
        format!("machine rv32; program \"long.s\"; delta d {{ call f; post #a0 == .a0{}; }}", " + .a1".repeat(100_000));
    let system = &try_lower(&text, folder.path()).unwrap().systems[0];
    assert_eq!((system.model.rules.len(), open_facts(system).len()), (100_001, 2));
    assert_eq!(system.model.describe(system.model.rules.values().last().unwrap().span).unwrap(), "long.s:100002");
}
