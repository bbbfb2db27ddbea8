//! Models of any size, in each language. The size is about the number of statements, rules or terms, and the property
//! of each holds.

pub type Writer = fn(usize) -> String;

/// By file name.
pub const ALL: [(&str, Writer); 17] = [
    ("lines.imp", lines),
    ("sum.imp", sum),
    ("variables.imp", variables),
    ("calls.imp", calls),
    ("recursion.imp", recursion),
    ("temporal.imp", temporal),
    ("deadlock.imp", deadlock),
    ("spawning.imp", spawning),
    ("contract.imp", contract),
    ("threads.tdl", threads),
    ("rules.msr", rules),
    ("graph.ctg", graph),
    ("code.sd", code),
    ("states.dve", states),
    ("clauses.smt2", clauses),
    ("net.spec", net),
    ("text.tir", text),
];

fn each(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

/// Statements that keep `x` even.
fn body(size: usize) -> String {
    each(size, |i| match i % 4 {
        0 => format!("if x == {} {{ x := 2; }}\n", i / 2 % 8),
        _ => format!("x := (x + {}) % 8;\n", 2 * (i % 3 + 1)),
    })
}

pub fn lines(size: usize) -> String {
    format!("var x: 0..7 = 0;\n{}p: assert x != 1;\n", body(size))
}

pub fn sum(size: usize) -> String {
    format!("var x: 0..3;\nvar total: int = 0;\ntotal := 0{};\np: assert total == {size} * x;\n", " + x".repeat(size))
}

fn variables(size: usize) -> String {
    let steps = each(size / 2, |i| format!("v{} := v{i} + 1;\n", i + 1));
    format!("{}{steps}p: assert v{} >= 0;\n", each(size / 2 + 1, |i| format!("var v{i}: int = 0;\n")), size / 2)
}

fn calls(size: usize) -> String {
    let procedures = each(size / 10, |i| format!("proc f{i}() {{\n{}}}\n", body(8)));
    format!("var x: 0..7 = 0;\n{procedures}{}p: assert x != 1;\n", each(size / 10, |i| format!("f{i}();\n")))
}

fn recursion(size: usize) -> String {
    format!("var x: 0..7 = 0;\nproc f() {{\n{}if * {{ f(); }}\n}}\nf();\np: assert x != 1;\n", body(size))
}

fn two_threads(size: usize) -> String {
    format!("var x: 0..7 = 0;\nproc f() {{\n{}}}\nthread a = f();\nthread b = f();\n", body(size))
}

fn temporal(size: usize) -> String {
    two_threads(size) + "ltl p: G (x == 2 -> X x != 1);\n"
}

fn deadlock(size: usize) -> String {
    two_threads(size) + "deadlock_free p;\n"
}

fn spawning(size: usize) -> String {
    format!("var x: 0..7 = 0;\nproc f() {{\n{}}}\nwhile * {{ spawn f(); }}\ninvariant p: x != 1;\n", body(size))
}

fn contract(size: usize) -> String {
    format!("var x: 0..7;\nproc p() requires x % 2 == 0 ensures x != 1 {{\n{}}}\n", body(size))
}

fn threads(size: usize) -> String {
    let steps = each(size, |i| format!("  s{i} -> s{} {{ {} }}\n", i + 1, ["n := new;", "m := n;"][i % 2]));
    format!("thread T(n, m) {{\n{steps}}}\nstart T, T;\nunsafe p: T.s{size}(a, _) | T.s{size}(b, _) : a = b;\n")
}

fn rules(size: usize) -> String {
    let steps = each(size, |i| format!("s{i}(x) -> s{}(y) : y > x.\n", i + 1));
    format!("start init.\ninit -> s0(x).\n{steps}unsafe p: s{size}(x) | s0(y).\n")
}

/// Methods of ten edges each, which call others near and far, and so recurse.
fn graph(size: usize) -> String {
    let count = (size / 10).max(1);
    let methods = each(count, |i| {
        let (next, far) = ((i + 1) % count, i * 7 % count);
        format!(
            "private method m{i} {{ a -> b; a -> c; a -> h; b: call m{next} -> d; c: call m{far} -> d; \
             d -> e; d -> f; e -> g; f -> g; g -> h; h: return; }}\n"
        )
    });
    format!(
        "applet A {{\nmethod run {{ a: call m0 -> b; b: return; }}\n{methods}}}\n\
         applet B {{ method secret {{ a: return; }} }}\nproperty p: always within A.run cannotcall A B.secret;\n"
    )
}

fn code(size: usize) -> String {
    let steps = each(size / 2, |i| format!("addi a0, a0, 2\nxori a1, a1, {}\n", i % 100));
    format!(
        "machine rv32;\nprogram {{\nf:\n{steps}ret\n}}\ndelta p {{ call f; post #a0 == .a0 + {}; }}\n",
        size / 2 * 2
    )
}

fn states(size: usize) -> String {
    let (names, steps) = (
        each(size, |i| format!("s{i}, ")),
        each(size, |i| format!("s{i} -> s{} {{ guard x < 9; effect x = (x + 1) % 8; }},\n", i + 1)),
    );
    format!(
        "byte x;\nprocess P {{\nstate {names}s{size};\ninit s0;\ntrans {steps}s{size} -> s0 {{}};\n}}\nsystem async;\n"
    )
}

fn clauses(size: usize) -> String {
    let declared = each(size + 1, |i| format!("(declare-fun p{i} (Int) Bool)\n"));
    let steps = each(size, |i| {
        format!("(assert (forall ((x Int) (y Int)) (=> (and (p{i} x) (= y (+ x 1))) (p{} y))))\n", i + 1)
    });
    format!(
        "(set-logic HORN)\n{declared}(assert (p0 0))\n{steps}\
         (assert (forall ((x Int)) (=> (and (p{size} x) (< x 0)) false)))\n(check-sat)\n"
    )
}

fn net(size: usize) -> String {
    let steps = each(size, |i| format!("c{i} >= 1 -> c{i}' = c{i} - 1, c{0}' = c{0} + 1;\n", i + 1));
    let (names, empty) = (each(size + 1, |i| format!(" c{i}")), each(size, |i| format!(", c{} = 0", i + 1)));
    format!("vars{names}\nrules\n{steps}init c0 = 1{empty}\ntarget c{size} >= 2\n")
}

fn text(size: usize) -> String {
    let locations = each(size + 1, |i| format!("location l{i}\n"));
    let steps = each(size, |i| format!("rule {{ from l{i} goto l{} set x = (+ x 1) }}\n", i + 1));
    format!(
        "tir 1\nglobal x: int\ninit x = 0\nprocedure main\n{locations}thread t runs main\n{steps}\
         property p unreachable {{ at (l{size}) when (< x 0) }}\n"
    )
}
