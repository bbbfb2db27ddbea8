//! Every modelled H316 instruction has the bits and the effect that it has in SIMH.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use tempfile::TempDir;
use tribunal_ir::{Claim, System};

use crate::support::{fill, have, inputs, lower, number, templates, tool};

const H316: &str = include_str!("../../machines/h316.isa");
const AT: u64 = 0o1000;
const REGISTERS: [&str; 7] = ["A", "B", "C", "SS1", "SS2", "SS3", "SS4"];

/// The cells that operands and pointers lead to: X, and some in each sector.
fn pool() -> impl Iterator<Item = u64> + Clone {
    (0..1).chain(0o100..0o106).chain(0o1100..0o1106)
}

fn word(rng: &mut Rng) -> u64 {
    [0, 1, 0x7fff, 0x8000, 0xffff, rng.u64(..1 << 16), rng.u64(..1 << 16), rng.u64(..1 << 16)][rng.usize(..8)]
}

fn word_in_lemma(system: &System) -> u64 {
    let (Claim::Delta { lemmas, .. }, terms) = (&system.properties[0].claim, &system.model.terms) else {
        panic!("not a delta")
    };
    number(terms.as_const(terms.operands(lemmas[0].term)[1]).unwrap())
}

/// Adds one case to the script, and gives what the script should print for it, unless it is not modelled.
fn case(rng: &mut Rng, template: &str, script: &mut String) -> Option<(String, Vec<u64>)> {
    let address = |rng: &mut Rng| pool().nth(rng.usize(..pool().count())).unwrap();
    let (is_indirect, is_tagged) =
        (template.contains("indirect") && rng.bool(), template.contains("tag") && rng.bool());
    let written = fill(template, |field| match field {
        "target" => Some(format!("'{:o}", address(rng))),
        "count" => {
            Some(format!("'{:o}", [rng.u8(..64), rng.u8(..18), 15 + rng.u8(..3), 30 + rng.u8(..4)][rng.usize(..4)]))
        }
        _ => None,
    });
    let written = written
        .replace(" indirect", if is_indirect { "*" } else { "" })
        .replace(" tag", if is_tagged { ",1" } else { "" });
    let pointer = |rng: &mut Rng| address(rng) | [0, 0, 0x4000, 0x8000][rng.usize(..4)];
    let mut memory: BTreeMap<u64, u64> =
        pool().map(|at| (at, if is_indirect { pointer(rng) } else { word(rng) })).collect();
    if is_tagged || is_indirect {
        memory.insert(0, [rng.u64(..3), 0xffff, 0x4001][rng.usize(..3)]);
    }
    let values = REGISTERS.map(|name| if name < "C" { word(rng) } else { rng.u64(..4) / 3 });

    // The lemma reads memory at a variable address, so that the model keeps it whole, and it shows the instruction's word.
    let spec = format!(
        "machine h316; program {{\n ORG {AT}\n {written}\n}}
         delta step {{ pre .pc == {AT}; mod pc, A, B, C, mem[0, {AT}], mem[{AT} + 1, 0x4000]; post #pc != {AT};
                       lemma #mem16[.A] == #mem16[{AT}]; }}"
    );
    let system = &lower(&spec)[0];
    let places: Vec<_> = REGISTERS.into_iter().zip(values.map(|it| it as i64)).chain([("pc", AT as i64)]).collect();
    let run = memory.iter().fold(inputs(&places), |inputs, (at, value)| inputs.memory(*at, &[*value])).run(system);
    if run.outcome != "met" {
        assert!(is_indirect || is_tagged, "{written}: {}", run.outcome);
        return None;
    }

    writeln!(script, "deposit P {AT:o}\ndeposit X {:o}\ndeposit -m {AT:o} {}", memory[&0], written.replace('\'', ""))
        .unwrap();
    REGISTERS.iter().zip(values).for_each(|(name, value)| writeln!(script, "deposit {name} {value:o}").unwrap());
    memory.iter().for_each(|(at, value)| writeln!(script, "deposit {at:o} {value:o}").unwrap());
    script.push_str("step\nexamine P\nexamine A\nexamine B\nexamine C\nexamine X\n");
    let mut expected = vec![run.get("pc").unwrap()];
    expected.extend(REGISTERS.iter().zip(values).take(3).map(|(name, value)| run.get(name).unwrap_or(value)));
    expected.push(run.cell(0));
    for at in pool().chain(run.cells_in_use()).collect::<std::collections::BTreeSet<_>>() {
        writeln!(script, "examine {at:o}\ndeposit {at:o} 0").unwrap();
        expected.push(run.cell(at));
    }
    writeln!(script, "examine {AT:o}").unwrap();
    expected.push(word_in_lemma(system));
    Some((format!("{written} on {values:?} and {memory:?}"), expected))
}

#[test]
fn every_instruction_agrees_with_simh() {
    if !have(&["h316"]) {
        return;
    }
    let (mut rng, mut script, mut cases) = (Rng::with_seed(5), "set cpu 16k\n".to_owned(), Vec::new());
    let templates = templates(H316, "instruction", true);
    assert_eq!(templates.len(), 65);
    for template in templates {
        let count = if template.contains(' ') { 40 } else { 12 };
        let before = cases.len();
        cases.extend((0..count).filter_map(|_| case(&mut rng, template, &mut script)));
        assert!(cases.len() - before > count / 2, "{template} is mostly not modelled");
    }
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("script"), script + "quit\n").unwrap();
    let output = String::from_utf8(tool(folder.path(), "h316", "script")).unwrap();
    let mut printed = output.lines().filter_map(|line| u64::from_str_radix(line.split_once(":\t")?.1.trim(), 8).ok());
    for (case, expected) in cases {
        assert_eq!(printed.by_ref().take(expected.len()).collect::<Vec<_>>(), expected, "{case}");
    }
}
