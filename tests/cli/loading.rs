//! A file that is of no use as a plugin gets one line, and the others go on working.

use crate::plugin_support::{built, source};
use crate::support::{Sandbox, assert_has};

#[test]
fn each_bad_plugin_gets_one_line() {
    let (sandbox, good) =
        (Sandbox::with("m.imp", "var x: 0..3;\nsmall: assert x < 3;\n"), source("plugins/examples/c/backend.c"));
    let path = |name: &str| format!("data/tribunal/plugins/{name}");
    let on_loading = |body| {
        format!("#include <signal.h>\n#include <unistd.h>\n__attribute__((constructor)) void f(void) {{ {body} }}")
    };
    sandbox.compile(&path("a.so"), &on_loading("for (;;) pause();"));
    sandbox.compile(&path("b.so"), &on_loading("raise(SIGSEGV); raise(SIGSEGV);"));
    sandbox.compile(&path("c.so"), "int answer = 42;");
    sandbox.compile(&path("d.so"), &good.replace("= TRIBUNAL_ABI", "= 7"));
    sandbox.compile(&path("e.so"), &good.replace("\"dfs\"", "\"lazy\""));
    sandbox.compile(&path("f.so"), &good.replace("\"dfs\"", "\"two\\nlines\""));
    sandbox.write(&path("g.so"), std::fs::read(built("stale_plugin")).unwrap());
    sandbox.write(&path("h.so"), std::fs::read(built("faulty_plugin")).unwrap());
    sandbox.write(&path("i.so"), "text");
    sandbox.write(&path("j.smtlib"), "# empty\n");
    sandbox.compile(&path("k.so"), &good);

    let mut check =
        sandbox.command(&["check", "m.imp", "--backend", "dfs", "--plugin", &path("k.so"), "--plugin", "lost.so"]);
    let output = check.env("FAULTY", "panics on loading").output().unwrap();
    let warnings = String::from_utf8(output.stderr).unwrap();
    let expected = [
        "a.so: it took too long to load",
        "b.so: it had a segmentation fault",
        "c.so: it is not a Tribunal plugin",
        "d.so: it has C ABI version 7, and this Tribunal has 1",
        "e.so: the name `lazy` is taken by",
        "f.so: the name `two lines` is not a word",
        "g.so: it has ABI version 2.0.0, and this Tribunal has 1.0.0",
        "h.so: it panicked: no description",
        "i.so: it cannot be loaded",
        "j.smtlib: it names no program",
        "lost.so: it cannot be loaded",
    ];
    assert_eq!((output.status.code(), warnings.lines().count()), (Some(1), expected.len()), "{warnings}");
    warnings.lines().zip(expected).for_each(|(line, part)| assert_has(line, part));
}

#[test]
fn a_backend_built_with_the_first_header_still_runs() {
    let sandbox = Sandbox::new();
    sandbox.compile("libfirst.so", &source("tests/stored/abi1.c"));
    let (_, listed) = sandbox.json(&["plugins", "--plugin", "libfirst.so"]);
    let first = listed["backends"].as_array().unwrap().last().unwrap();
    assert_eq!(first["accepts"], serde_json::json!(["bit-vectors", "unreachability"]));
    let cases = [
        ("searches", "x != 5", "holds", ""),
        ("searches", "x != 6", "violated", ""),
        ("gives_up", "x != 6", "unknown", "as it was told"),
        ("is_silent", "x != 6", "unknown", "it returned without an answer"),
        ("is_hasty", "x != 6", "unknown", "never took the successors of state 0"),
        ("is_lost", "x != 6", "unknown", "state 99, which was never found"),
        ("accuses", "x != 6", "rejected", "does not violate"),
        ("overlooks", "x != 6", "rejected", "finds a violation"),
    ];
    let args = ["check", "m.imp", "--plugin", "libfirst.so", "--backend", "first", "--seed", "42"];
    for (name, claim, status, reason) in cases {
        sandbox.write("m.imp", format!("var x: u8 = 0;\nwhile true {{ x := x + 2; }}\ninvariant {name}: {claim};\n"));
        let (_, report) = sandbox.json(&args);
        let run = &report["runs"][0];
        assert_eq!(run["status"], status, "{report}");
        assert_has(run["reason"].as_str().unwrap_or(""), reason);
        assert_eq!([&run["stats"]["seed"], &run["stats"]["large_enough"]], [42, 1]);
    }
    assert_has(sandbox.run(&[&args[..], &["-v"]].concat()).stderr, "a line from C");
    assert_has(sandbox.run(&[&args[..], &["--steps", "3"]].concat()).stdout, "budget of steps");
}
