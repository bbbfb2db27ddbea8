//! Files as people save them, and bad input.

use crate::support::{Sandbox, assert_has, example};

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let clean = std::fs::read_to_string(example("imp/peterson.imp")).unwrap();
    let expected = Sandbox::with("p.imp", &clean).verdicts(&["p.imp"]);
    let windows = format!("\u{feff}// Café\r\n{}", clean.trim_end().replace('\n', "\r\n").replace("  ", "\t"));
    let latin1 = [b"// Caf\xe9\n", clean.as_bytes()].concat();
    let old_mac = clean.replace("\nltl", " // A remark.\nltl").replace('\n', "\r");
    for saved in [windows.into_bytes(), latin1, old_mac.into_bytes()] {
        assert_eq!(Sandbox::with("P.IMP", saved).verdicts(&["P.IMP"]), expected);
    }
}

#[test]
fn an_error_points_at_the_source() {
    let output = Sandbox::with("m.imp", "var é: int = 0;\né := missing;\n").run(&["check", "m.imp", "--json"]);
    assert_eq!((output.code, &output.stdout[..]), (2, ""));
    assert_has(&output.stderr, "m.imp:2:6: error: ");
    assert_has(&output.stderr, " 2 | é := missing;\n   |      ^^^^^^^");
}

#[test]
fn bad_usage_exits_with_two_and_names_the_cause() {
    let sandbox = Sandbox::with("m.imp", "const N = 1;\nok: assert N == 1;\n");
    sandbox.write("bare.imp", "skip;\n");
    sandbox.write("m.txt", "assert true;\n");
    std::fs::File::create(sandbox.path("huge.imp")).unwrap().set_len(65 << 20).unwrap();
    let cases: [(&[&str], &str); 10] = [
        (&["check", "absent.imp"], "cannot read absent.imp"),
        (&["check", "bare.imp"], "has no property"),
        (&["check", "m.txt"], "pass --lang"),
        (&["check", "huge.imp"], "limit of 64 MiB"),
        (&["check", "m.imp", "--property", "okay"], "no property `okay`; it has ok"),
        (&["check", "m.imp", "--backend", "oracle"], "no backend `oracle`"),
        (&["check", "m.imp", "--solver", "oracle"], "no solver `oracle`"),
        (&["check", "m.imp", "--set", "M=2"], "M"),
        (&["check", "m.imp", "--timeout", "0"], "positive number"),
        (&["validate", "m.imp", "m.txt"], "not an evidence file"),
    ];
    for (args, cause) in cases {
        let output = sandbox.run(args);
        assert_eq!(output.code, 2, "{output:?}");
        assert_has(output.stderr, cause);
    }
    assert_eq!(sandbox.run(&["check", "m.txt", "--lang", "imp"]).code, 0);
    assert_eq!(sandbox.run(&["check", "m.imp", "--set", "N=2"]).code, 1);
}
