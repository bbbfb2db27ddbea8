//! Lowering sources and running their models from chosen inputs.

use std::path::{Path, PathBuf};

use tribunal_ir::evidence::Binding;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{ArrayValue, Bits, Claim, IBig, Op, Program, Scope, Sort, System, Value};
use tribunal_syntax::Source;

const MAX_STEPS: usize = 200_000;

pub fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/isa")
}

/// An error comes as `line:column: message`.
pub fn try_lower(text: &str, folder: &Path) -> Result<Program, String> {
    let source = Source::new("test.sd", text);
    let program = tribunal_isa::lower(&source, folder).map(|lowered| lowered.program).map_err(|error| {
        let span = source.span(error.range.clone().unwrap().start);
        format!("{}:{}: {error}", span.line, span.column)
    })?;
    tribunal_ir::validate_program(&program).unwrap();
    Ok(program)
}

pub fn lower(text: &str) -> Vec<System> {
    try_lower(text, &examples()).unwrap().systems
}

pub fn example(name: &str) -> Vec<System> {
    lower(&std::fs::read_to_string(examples().join(name)).unwrap())
}

pub fn globals(system: &System) -> Vec<&str> {
    system.model.globals.iter().map(|var| &*system.model.terms.variable(*var).name).collect()
}

#[derive(Clone, Default)]
pub struct Inputs {
    places: Vec<(String, i64)>,
    memory: Vec<(u64, u64)>,
}

/// With a usual `ra` and `sp`. Whatever is not set starts at zero.
pub fn inputs(places: &[(&str, i64)]) -> Inputs {
    let all = [("ra", 0x4000_0000), ("sp", 0x7000_0000)].iter().chain(places);
    Inputs { places: all.map(|(name, value)| (name.to_string(), *value)).collect(), memory: Vec::new() }
}

pub struct Run<'s> {
    system: &'s System,
    state: State,
    /// `met`, `cut: REASON`, `without: FACTS`, `endless` or `not a start`.
    pub outcome: String,
}

impl Inputs {
    pub fn memory<Cell: Copy + Into<u64>>(mut self, start: u64, cells: &[Cell]) -> Inputs {
        self.memory.extend((start..).zip(cells.iter().map(|cell| (*cell).into())));
        self
    }

    /// Adds the registers and cells that the initial constraint equates with constants.
    pub fn pinned(mut self, system: &System) -> Inputs {
        let terms = &system.model.terms;
        for term in terms.conjuncts(system.model.initial_constraint) {
            let (Op::Eq, &[place, value]) = (terms.op(term), terms.operands(term)) else { continue };
            match (terms.op(place), terms.as_const(value).map(number)) {
                (Op::Var(_, var), Some(value)) => self.places.push((terms.variable(*var).name.clone(), value as i64)),
                (Op::Select, Some(value)) => {
                    self.memory.push((number(terms.as_const(terms.operands(place)[1]).unwrap()), value));
                }
                _ => {}
            }
        }
        self
    }

    fn value(&self, name: &str, sort: &Sort) -> Value {
        let word = |sort: &Sort, number: IBig| match sort {
            Sort::BitVec(width) => Value::Bits(Bits::new(*width, number)),
            Sort::Bool => Value::Bool(!number.is_zero()),
            _ => Value::Int(number),
        };
        if let Some((index, cell)) = sort.index_and_element() {
            let mut array = ArrayValue::filled(index.clone(), cell.default_value());
            self.memory
                .iter()
                .for_each(|(at, value)| array.set(word(index, (*at).into()), word(cell, (*value).into())));
            return array.into();
        }
        let given = self.places.iter().rev().find(|(place, _)| place == name.trim_start_matches('.'));
        word(sort, given.map_or(0, |(_, value)| *value).into())
    }

    /// Runs a deterministic model until it meets its goal or stops.
    pub fn run<'s>(&self, system: &'s System) -> Run<'s> {
        let (model, interpreter) = (&system.model, Interpreter::new(&system.model));
        let Claim::Delta { goal, .. } = &system.properties[0].claim else { panic!("not a delta") };
        let bind = |(scope, var): (Scope, _)| {
            let variable = model.terms.variable(var);
            Binding { scope, var, value: self.value(&variable.name, &variable.sort) }
        };
        let Ok(mut state) = interpreter.start(&interpreter.free_variables().into_iter().map(bind).collect::<Vec<_>>())
        else {
            return Run {
                system,
                state: State { globals: vec![], threads: Default::default() },
                outcome: "not a start".into(),
            };
        };
        for _ in 0..MAX_STEPS {
            let mut unmet = goal.iter().filter(|fact| !interpreter.holds(&state, &[], fact.term).unwrap()).peekable();
            let mut successors = interpreter.successors(&state).unwrap();
            assert!(successors.len() <= 1, "the machine has a choice");
            let outcome = match (unmet.peek(), interpreter.cut_reason(&state), successors.pop()) {
                (_, Some(reason), _) => format!("cut: {reason}"),
                (None, ..) => "met".into(),
                (_, _, Some((_, next))) => {
                    state = next;
                    continue;
                }
                _ => {
                    let is_axioms = model.procedures.values().any(|it| it.name == "axioms");
                    assert!(is_axioms || interpreter.has_finished(&state), "no rule covers this state");
                    format!("without: {}", unmet.map(|fact| &*fact.name).collect::<Vec<_>>().join("; "))
                }
            };
            return Run { system, state, outcome };
        }
        Run { system, state, outcome: "endless".into() }
    }
}

pub fn number(value: &Value) -> u64 {
    let Value::Bits(bits) = value else { panic!("{value} is not a word") };
    bits.unsigned().try_into().unwrap()
}

impl Run<'_> {
    fn global(&self, name: &str) -> Option<&Value> {
        Some(&self.state.globals[globals(self.system).iter().position(|global| *global == name)?])
    }

    pub fn get(&self, name: &str) -> Option<u64> {
        self.global(name).map(number)
    }

    /// The addresses of the cells that are not zero.
    pub fn cells_in_use(&self) -> Vec<u64> {
        let Some(Value::Array(memory)) = self.global("mem") else { panic!("the model has no memory") };
        memory.entries().map(|(address, _)| number(address)).collect()
    }

    pub fn cell(&self, address: u64) -> u64 {
        let Some(Value::Array(memory)) = self.global("mem") else { panic!("the model has no memory") };
        let Sort::BitVec(width) = memory.index_sort() else { panic!("addresses are words") };
        number(memory.get(&Value::Bits(Bits::new(*width, address))))
    }
}

/// Whether these outside programs are installed. Without them a test has nothing to compare
/// with, which is a failure where `TRIBUNAL_REQUIRE_TOOLS` is set.
pub fn have(programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let missing = programs.iter().find(|name| !std::env::split_paths(&path).any(|it| it.join(name).is_file()));
    if let Some(name) = missing {
        assert!(std::env::var_os("TRIBUNAL_REQUIRE_TOOLS").is_none(), "{name} is not installed");
        eprintln!("{name} is not installed, so nothing was compared");
    }
    missing.is_none()
}

/// Runs a program in a folder, and gives its output.
pub fn tool(folder: &Path, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Vec<u8> {
    let mut command = std::process::Command::new(program);
    let output =
        command.args(arguments.split(' ')).current_dir(folder).stdin(std::process::Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The templates on the lines of a description that start with `keyword`, but for those that are
/// not modelled if `only_modelled`.
pub fn templates(description: &'static str, keyword: &str, only_modelled: bool) -> Vec<&'static str> {
    let lines =
        description.lines().filter(|line| line.starts_with(keyword) && !(only_modelled && line.contains("pre false")));
    lines.map(|line| line.split('"').nth(1).unwrap()).collect()
}

/// A template with each word after the mnemonic replaced by `operand`, if that gives anything.
pub fn fill(template: &str, mut operand: impl FnMut(&str) -> Option<String>) -> String {
    let (mnemonic, rest) = template.split_once(' ').unwrap_or((template, ""));
    let ending = rest.starts_with("order ").then(|| operand("order")).flatten().unwrap_or_default();
    let (mnemonic, rest) = (format!("{mnemonic}{ending}"), rest.trim_start_matches("order "));
    let pieces = rest.split_inclusive([',', ' ', '(', ')']).map(|piece| {
        let word = piece.trim_end_matches([',', ' ', '(', ')']);
        operand(word).map_or(piece.to_owned(), |text| text + &piece[word.len()..])
    });
    format!("{mnemonic} {}", pieces.collect::<String>())
}

/// A number in the range, and often one at its ends or near zero.
pub fn edgy(rng: &mut fastrand::Rng, least: i64, most: i64) -> i64 {
    [least, most, rng.i64(-2..=2).clamp(least, most), rng.i64(least..=most), rng.i64(least..=most)][rng.usize(..5)]
}

/// The goal's facts that are not plainly true.
pub fn open_facts(system: &System) -> Vec<&str> {
    let Claim::Delta { goal, .. } = &system.properties[0].claim else { panic!("not a delta") };
    goal.iter().filter(|fact| fact.term != tribunal_ir::Terms::TRUE).map(|fact| &*fact.name).collect()
}
