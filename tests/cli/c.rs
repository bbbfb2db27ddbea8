//! C programs, as their authors check them.

use std::process::Command;

use crate::support::{Sandbox, assert_has, example};

/// Each case starts with its verdicts, and after a colon something that the report says.
#[test]
fn each_case_gets_its_verdicts() {
    for case in include_str!("c_cases.txt").split("\n== ") {
        let (heading, program) = case.trim_start_matches("== ").split_once('\n').unwrap();
        let (sandbox, (verdicts, part)) =
            (Sandbox::with("m.c", program), heading.split_once(": ").unwrap_or((heading, "")));
        assert_eq!(sandbox.verdicts(&["m.c", "--backend", "pdr"]), verdicts, "{program}");
        if !part.is_empty() {
            assert_has(sandbox.run(&["check", "m.c", "--backend", "pdr", "--json"]).stdout, part);
        }
    }
}

#[test]
fn the_examples_are_faulty_until_they_are_fixed() {
    for (name, property) in
        [("ring", "assert:39"), ("search", "errors"), ("account", "assert:29"), ("gcd", "termination")]
    {
        let (sandbox, program) = (Sandbox::new(), example(&format!("c/{name}.c")));
        assert_eq!(sandbox.verdicts(&[&program, "--property", property]), format!("{property}=violated"));
        let fixed = sandbox.verdicts(&[&program, "--property", property, "-D", "FIXED", "--data-model", "ilp32"]);
        assert_eq!(fixed, format!("{property}=holds"));
    }
}

#[test]
fn a_harness_makes_the_compiled_program_fail_and_replaces_no_source() {
    let program = "#include <assert.h>\nlong a(void); signed char b(void);\nint main() { b(); assert(a() != -5000000000 || b() != -7); }";
    let sandbox = Sandbox::with("m.c", program);
    assert_has(sandbox.run(&["check", "m.c", "--harness", "m.c"]).stderr, "it holds a model");
    assert_eq!(sandbox.run(&["check", "m.c", "--harness", "harness.c"]).code, 1);
    assert!(Command::new("cc").args(["m.c", "harness.c"]).current_dir(sandbox.path("")).status().unwrap().success());
    let run = Command::new(sandbox.path("a.out")).current_dir(sandbox.path("")).output().unwrap();
    assert_has(String::from_utf8_lossy(&run.stderr), "m.c:3: main: Assertion");
}

#[test]
fn headers_macros_and_the_data_model_are_heeded() {
    let sandbox = Sandbox::with(
        "m.c",
        "#include <assert.h>\n#include <size.h>\nint main() {\n  assert(sizeof(word) == BYTES);\n}",
    );
    sandbox.write("include/size.h", "typedef long word;");
    let verdicts = |model| sandbox.verdicts(&["m.c", "-I", "include", "-DBYTES=4", "--data-model", model]);
    assert_eq!(
        [verdicts("ilp32"), verdicts("lp64")],
        ["assert:4=holds errors=holds", "assert:4=violated errors=holds"]
    );
    assert_has(sandbox.run(&["check", "m.c"]).stderr, "m.c:2:1: error: size.h: No such file");
}

#[test]
fn a_file_as_people_save_it_gives_the_same_lines() {
    let program = "\u{feff}// größe\r\nvoid reach_error(void);\r\nint main() {\r\n\treach_error();\r\n}";
    assert_has(Sandbox::with("m.c", program).run(&["check", "m.c"]).stdout, "m.c:4  reach_error()");
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let nested = format!("int main() {{\nreturn {}1{}; }}", "(".repeat(600), ")".repeat(600));
    let mistakes = [
        ("int main() {\n  return x;\n}", "m.c:2:10: error: `x` is not declared"),
        ("int main() {\n  int x = 1 }", "m.c:2:13: error: this is not C"),
        ("int f(void);", "no function `main`"),
        (&nested, "brackets nest at most 500 deep"),
    ];
    for (program, message) in mistakes {
        let output = Sandbox::with("m.c", program).run(&["check", "m.c"]);
        assert_eq!(output.code, 2);
        assert_has(output.stderr, message);
    }
}

#[test]
fn an_invariant_is_written_in_c() {
    let program = "int any(void); void reach_error(void);\nint main() { unsigned x = 0;\nwhile (any()) x += 2;\nif (x % 2) reach_error(); }";
    let output = Sandbox::with("m.c", program).run(&["check", "m.c", "--backend", "pdr", "--explain"]);
    assert_has(output.stdout, "x % 2 == 0");
}

#[test]
fn a_run_that_never_repeats_is_shown_endless_by_a_recurrent_set() {
    let sandbox = Sandbox::with("m.c", "int any(void); int main() { int x = any(); while (x > 7) x = x + 2; }");
    let (_, report) = sandbox.json(&["check", "m.c", "--property", "termination", "--backend", "pdr"]);
    assert_eq!([&report["verdict"], &report["properties"][0]["evidence"]["kind"]], ["violated", "recurrent-set"]);
}

#[test]
fn a_cell_of_an_array_has_no_bound_for_termination_either() {
    let sandbox = Sandbox::with("m.c", "int main() { int a[2]; a[0] = 2147483647; a[0]++; while (a[0] > 0); }");
    assert_eq!(sandbox.verdicts(&["m.c", "--property", "termination", "--backend", "pdr"]), "termination=violated");
}

#[test]
fn a_folder_gives_its_c_files_only_on_request() {
    let sandbox = Sandbox::with("models/a.c", "int main() {}");
    sandbox.write("models/b.imp", "assert true;");
    for (options, name) in [(&[][..], "models/b.imp"), (&["--lang", "c"], "models/a.c")] {
        let (_, report) = sandbox.json(&[&["suite", "models"], options].concat());
        assert_eq!(Vec::from_iter(report["models"].as_array().unwrap().iter().map(|row| &row["name"])), [name]);
    }
}
