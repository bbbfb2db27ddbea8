//! Random call-transfer graphs, as text.

use fastrand::Rng;

use crate::{one_in, pick};

pub const APPLETS: [&str; 2] = ["A", "B"];
pub const METHODS: [&str; 5] = ["A.f", "A.g", "A.hidden", "B.h", "B.k"];

/// The two applets, with no question about them. Unless `may_recurse`, a method calls only later ones.
pub fn applets(rng: &mut Rng, may_recurse: bool) -> String {
    let mut text = String::new();
    for applet in APPLETS {
        text += &format!("applet {applet} {{\n");
        for (position, method) in METHODS.iter().enumerate().filter(|(_, method)| method.starts_with(applet)) {
            let callees = METHODS.iter().skip(if may_recurse { 0 } else { position + 1 });
            let callees = Vec::from_iter(callees.filter(|callee| applet == "A" || **callee != "A.hidden"));
            let name = &method[applet.len() + 1..];
            text += &format!("  {}method {name} {{\n", if name == "hidden" { "private " } else { "" });
            let count = rng.usize(..3);
            for point in 0..count {
                let (next, [other, handler]) = (point + 1, [rng.usize(..=count), rng.usize(..=count)]);
                text += &match (rng.u8(..6), rng.choice(&callees)) {
                    (0 | 1, _) | (_, None) => format!("    p{point} -> p{next}; p{point} -> p{other};\n"),
                    (2, Some(callee)) => {
                        format!("    p{point}: call {callee} -> p{next} else p{other} catch p{handler};\n")
                    }
                    (_, Some(callee)) => format!("    p{point}: call {callee} -> p{next};\n"),
                };
            }
            let exit = pick(rng, &["return", "return", "return true", "return false", "return true; p: throw"]);
            text += &format!("    p{count}: {};\n  }}\n", exit.replace("p:", &format!("p{count}:")));
        }
        text += "}\n";
    }
    text
}

/// Applets with one question, which is a pattern.
pub fn ctg(rng: &mut Rng) -> String {
    let may_recurse = one_in(rng, 3);
    let patterns = [
        "M never triggers M",
        "M never triggers M when M",
        "M only triggers M through M",
        "M never triggers M before M",
        "M never triggers M before M returns true",
        "always within M cannotcall B M",
        "always callsextonly {M, M}",
    ];
    let pattern =
        pick(rng, &patterns).chars().map(|it| if it == 'M' { pick(rng, &METHODS).into() } else { it.to_string() });
    let pattern: String = pattern.collect();
    let question = pick(rng, &["property p", "property p", "property p", "spec A"]);
    format!("{}{question}: {pattern};\n", applets(rng, may_recurse))
}
