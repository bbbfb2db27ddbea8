//! On seeded random IMP programs over finite data, explicit and symbolic search agree.

use fastrand::Rng;

use crate::support::Sandbox;

struct Writer {
    rng: Rng,
    assertions: usize,
}

impl Writer {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.rng.usize(..options.len())]
    }

    fn number(&mut self, depth: u32) -> String {
        match self.rng.u8(..if depth == 0 { 3 } else { 6 }) {
            0 => self.rng.u8(..4).to_string(),
            1 | 2 => self.pick(&["x", "y", "cells[0]", "cells[y % 2]"]).into(),
            3 => format!("({} {} 2)", self.number(depth - 1), self.pick(&["*", "/", "%"])),
            _ => format!("({} {} {})", self.number(depth - 1), self.pick(&["+", "+", "-"]), self.number(depth - 1)),
        }
    }

    fn condition(&mut self) -> String {
        let comparison = format!("{} {} {}", self.number(1), self.pick(&["<", "<=", "==", "!="]), self.number(1));
        format!("{comparison}{}", self.pick(&["", "", " || flag", " && !flag"]))
    }

    fn block(&mut self, depth: u32, may_call: bool) -> String {
        (0..self.rng.u8(1..4)).map(|_| self.statement(depth, may_call) + "\n").collect()
    }

    fn statement(&mut self, depth: u32, may_call: bool) -> String {
        let target = self.pick(&["x", "y", "cells[x % 2]"]);
        match self.rng.u8(..if depth == 0 { 7 } else { 10 }) {
            0 => format!("flag := {};", self.condition()),
            1 => format!("havoc {};", self.pick(&["x", "y", "flag"])),
            2 if may_call => format!("x := helper({} % 4);", self.number(1)),
            3 => {
                self.assertions += 1;
                let (either, or) = (self.condition(), self.condition());
                format!("claim{}: assert {either} || {or};", self.assertions)
            }
            7 => format!("while {} {{\n{}}}", self.condition(), self.block(depth - 1, may_call)),
            8 | 9 => {
                let test = if self.rng.bool() { "*".into() } else { self.condition() };
                format!(
                    "if {test} {{\n{}}} else {{\n{}}}",
                    self.block(depth - 1, may_call),
                    self.block(depth - 1, may_call)
                )
            }
            _ => format!("{target} := {} % 4;", self.number(2)),
        }
    }

    fn program(&mut self) -> String {
        let globals = "var x: 0..3 = 0;\nvar y: 0..3;\nvar flag: bool = false;\nvar cells: [0..3; 2] = [1; 2];\n";
        let helper = format!("proc helper(n: 0..3) -> 0..3 {{\n{}return (n + y) % 4;\n}}\n", self.block(1, false));
        let rival = format!("proc other() {{\n{}}}\nthread rival = other();\n", self.block(0, true));
        let rival = if self.rng.u8(..3) == 0 { &rival[..] } else { "" };
        format!(
            "{globals}{helper}{rival}while * {{\n{}}}\ninvariant always: {};\n",
            self.block(2, true),
            self.condition()
        )
    }
}

#[test]
fn lazy_and_cndfs_never_disagree() {
    let (mut agreed, mut undecided) = (Vec::new(), 0);
    for seed in 0..16 {
        let program = Writer { rng: Rng::with_seed(seed), assertions: 0 }.program();
        let sandbox = Sandbox::with("m.imp", &program);
        let solver = if seed % 4 == 0 { "cvc5" } else { "z3" };
        // The search for vacuity is bounded by time.
        let verdicts = |args: &[&str]| sandbox.verdicts(&[&["m.imp"], args].concat()).replace("vacuous", "holds");
        let explicit = verdicts(&["--backend", "cndfs"]);
        let symbolic = verdicts(&["--backend", "lazy", "--solver", solver, "--steps", "200"]);
        for (explicit, symbolic) in explicit.split(' ').zip(symbolic.split(' ')) {
            if symbolic.ends_with("unknown") {
                undecided += 1;
            } else {
                assert_eq!(symbolic, explicit, "seed {seed}:\n{program}");
                agreed.push(explicit.ends_with("holds"));
            }
        }
    }
    let proved = agreed.iter().filter(|holds| **holds).count();
    assert!(proved > 5 && agreed.len() > proved + 5 && undecided * 2 < agreed.len(), "{undecided} {agreed:?}");
}
