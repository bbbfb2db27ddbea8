//! Random IMP programs over small data, as text with one statement on a line.

use fastrand::Rng;

use crate::{one_in, pick};

const GLOBALS: &str = "var x: 0..3 = 0;\nvar y: 0..3;\nvar flag: bool = false;\nvar cells: [0..3; 2] = [1; 2];\n";

struct Writer<'r> {
    rng: &'r mut Rng,
    assertions: usize,
    has_counter: bool,
}

/// One thread or two over finite data, with assertions and an invariant. With `is_unbounded`, it may
/// also recurse, spawn or count for ever, and may have temporal properties.
pub fn imp(rng: &mut Rng, is_unbounded: bool) -> String {
    let twist = if is_unbounded { rng.u8(..6) } else { u8::MAX };
    let mut writer = Writer { rng, assertions: 0, has_counter: twist == 0 };
    let mut text = format!("{GLOBALS}{}", if writer.has_counter { "var count: int = 0;\n" } else { "" });
    text += &format!("proc helper(n: 0..3) -> 0..3 {{\n{}", writer.block(1, false));
    if twist == 1 {
        text += pick(writer.rng, &["if n > 0 { x := helper(n - 1); }\n", "if * { x := helper(y); }\n"]);
    }
    text += "return (n + y) % 4;\n}\n";
    if twist == 2 || one_in(writer.rng, 3) {
        text += &format!("proc other() {{\n{}}}\n", writer.block(0, true));
        text += match twist {
            2 => pick(writer.rng, &["spawn other();\nspawn other();\n", "while * { spawn other(); }\n"]),
            _ => "thread rival = other();\n",
        };
    }
    text += &format!("while * {{\n{}}}\ninvariant always: {};\n", writer.block(2, true), writer.condition());
    if is_unbounded {
        let formula = pick(writer.rng, &["G (P -> G Q)", "P W Q", "G (P -> X Q)", "F P", "G F P", "P U Q"]);
        let formula = formula.replace('P', &format!("({})", writer.condition()));
        text += &format!(
            "ltl temporal: {};\ndeadlock_free moving;\n",
            formula.replace('Q', &format!("({})", writer.condition()))
        );
    }
    text
}

impl Writer<'_> {
    fn number(&mut self, depth: u32) -> String {
        match self.rng.u8(..if depth == 0 { 3 } else { 6 }) {
            0 if self.has_counter && self.rng.bool() => "count".into(),
            0 => self.rng.u8(..4).to_string(),
            1 | 2 => pick(self.rng, &["x", "y", "cells[0]", "cells[y % 2]"]).into(),
            3 => format!("({} {} 2)", self.number(depth - 1), pick(self.rng, &["*", "/", "%"])),
            _ => {
                format!("({} {} {})", self.number(depth - 1), pick(self.rng, &["+", "+", "-"]), self.number(depth - 1))
            }
        }
    }

    fn condition(&mut self) -> String {
        let comparison = format!("{} {} {}", self.number(1), pick(self.rng, &["<", "<=", "==", "!="]), self.number(1));
        format!("{comparison}{}", pick(self.rng, &["", "", " || flag", " && !flag"]))
    }

    fn block(&mut self, depth: u32, may_call: bool) -> String {
        (0..self.rng.u8(1..4)).map(|_| self.statement(depth, may_call) + "\n").collect()
    }

    fn statement(&mut self, depth: u32, may_call: bool) -> String {
        let target = pick(self.rng, &["x", "y", "cells[x % 2]"]);
        match self.rng.u8(..if depth == 0 { 7 } else { 10 }) {
            0 => format!("flag := {};", self.condition()),
            1 => format!("havoc {};", pick(self.rng, &["x", "y", "flag"])),
            2 if may_call => format!("x := helper({} % 4);", self.number(1)),
            3 => {
                self.assertions += 1;
                let (either, or) = (self.condition(), self.condition());
                format!("claim{}: assert {either} || {or};", self.assertions)
            }
            4 | 5 if self.has_counter => {
                let statements = ["count := count + x;", "count := count % 5 + 1;", "havoc count;\nassume 0 <= count;"];
                pick(self.rng, &statements).into()
            }
            7 => format!("while {} {{\n{}}}", self.condition(), self.block(depth - 1, may_call)),
            8 | 9 => {
                let test = if self.rng.bool() { "*".into() } else { self.condition() };
                let (then, otherwise) = (self.block(depth - 1, may_call), self.block(depth - 1, may_call));
                format!("if {test} {{\n{then}}} else {{\n{otherwise}}}")
            }
            _ => format!("{target} := {} % 4;", self.number(2)),
        }
    }
}
