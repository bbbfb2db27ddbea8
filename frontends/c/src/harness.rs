//! A run as C: the functions that had no body give, call by call, what they gave in it.

use itertools::Itertools;

use crate::code::{Code, Function};
use crate::types::Type;

pub const HEADING: &str = "/* A harness from Tribunal.";

/// What SV-COMP's functions do, for a program that only declares them.
const DEFINITIONS: [(&str, &str); 5] = [
    ("__VERIFIER_assume", "(int holds) { if (!holds) exit(0); }"),
    ("__VERIFIER_atomic_begin", "(void) {}"),
    ("__VERIFIER_atomic_end", "(void) {}"),
    ("__VERIFIER_error", "(void) { abort(); }"),
    ("reach_error", "(void) { abort(); }"),
];

pub fn write(program: &str, code: &Code, picks: &[(&str, &str)]) -> String {
    let program = program.replace("*/", "*_/").replace(char::is_control, " ");
    let mut text = format!("{HEADING} Compile it together with {program}, and run that.\n");
    text += "   For an overflow or a bad access, add -fsanitize=undefined,address. */\n\n";
    text += "void abort(void);\nvoid exit(int);\n";
    for function in code.functions.iter().filter(|function| !function.is_defined) {
        if let Some((name, rest)) = DEFINITIONS.iter().find(|it| it.0 == function.name) {
            text += &format!("\nvoid {name}{rest}\n");
        } else if function.is_input || function.name.starts_with("__VERIFIER_nondet_") {
            let call = format!("{}()", function.name);
            text += &definition(function, picks.iter().filter(|pick| pick.0 == call).map(|pick| pick.1));
        }
    }
    text
}

fn definition<'v>(Function { name, result, .. }: &Function, values: impl Iterator<Item = &'v str>) -> String {
    let (ty, given) = match result {
        Type::Pointer(_) => ("void *".into(), "values[next++] ? (void *) values : 0"),
        Type::Integer(integer) => {
            let widths = [(1, "_Bool"), (8, "char"), (16, "short"), (32, "int")];
            let width = widths.iter().find(|it| it.0 == integer.bits).map_or("long long", |it| it.1);
            let sign = if integer.is_bool {
                ""
            } else if integer.signed {
                "signed "
            } else {
                "unsigned "
            };
            (format!("{sign}{width} "), "values[next++]")
        }
        _ => return format!("\nvoid {name}() {{}}\n"),
    };
    let values = values.map(|value| format!("{value}ULL, ")).join("");
    format!(
        "\n{ty}{name}() {{\n  static unsigned long long values[] = {{ {values}0 }};\n  static unsigned next;\n  \
         if (next + 1 == sizeof values / sizeof *values) return 0;\n  return {given};\n}}\n"
    )
}
