//! Random TDL programs, as text.

use fastrand::Rng;

const CONSTANTS: [&str; 3] = ["a", "b", "bot"];
const LOCALS: [&str; 2] = ["x", "y"];

struct Kind {
    locals: &'static [&'static str],
    locations: usize,
}

/// A small program with one property. Without `spawns` it keeps the two or three threads that it starts with.
pub fn tdl(rng: &mut Rng, spawns: bool) -> String {
    let kinds =
        (0..rng.usize(1..=3)).map(|_| Kind { locals: &LOCALS[..rng.usize(1..=2)], locations: rng.usize(2..=4) });
    let kinds = kinds.collect();
    let mut writer = Writer { rng, kinds, spawns };
    let threads: String = (0..writer.kinds.len()).map(|kind| writer.thread(kind)).collect();
    let start: Vec<usize> = (0..writer.rng.usize(2..=3)).map(|nth| nth % writer.kinds.len()).collect();
    let names: Vec<String> = start.iter().map(|kind| format!("T{kind}")).collect();
    format!("const a, b;\n{threads}start {};\nunsafe bad: {};\n", names.join(", "), writer.pattern(&start))
}

struct Writer<'r> {
    rng: &'r mut Rng,
    kinds: Vec<Kind>,
    spawns: bool,
}

impl Writer<'_> {
    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn pick<'a>(&mut self, words: &[&'a str]) -> &'a str {
        words[self.rng.usize(..words.len())]
    }

    fn operand<'a>(&mut self, variables: &[&'a str]) -> &'a str {
        if variables.is_empty() || self.one_in(3) { self.pick(&CONSTANTS) } else { self.pick(variables) }
    }

    fn value<'a>(&mut self, variables: &[&'a str]) -> &'a str {
        if self.one_in(3) { "new" } else { self.operand(variables) }
    }

    fn comparison(&mut self, variables: &[&str]) -> String {
        let left = self.pick(variables);
        let others: Vec<&str> = variables.iter().copied().filter(|other| *other != left).collect();
        format!("{left} {} {}", self.pick(&["=", "=", "!=", "!=", "!=", "<"]), self.operand(&others))
    }

    /// A path through all the locations, and a few more transitions.
    fn thread(&mut self, kind: usize) -> String {
        let Kind { locals, locations } = self.kinds[kind];
        let mut arrows: Vec<_> = (1..locations).map(|to| (to - 1, to)).collect();
        arrows.extend((0..self.rng.usize(2..=5)).map(|_| (self.rng.usize(..locations), self.rng.usize(..locations))));
        let arrows = arrows.iter().map(|(from, to)| format!("  s{from} -> s{to} {{ {} }}\n", self.body(locals)));
        format!("thread T{kind}({}) {{\n{}}}\n", locals.join(", "), arrows.collect::<String>())
    }

    fn body(&mut self, locals: &[&'static str]) -> String {
        let (mut statements, mut variables) = (Vec::new(), locals.to_vec());
        if self.rng.bool() {
            let channel = if self.rng.bool() { "bot" } else { self.operand(locals) };
            let (sends, length) = (self.rng.bool(), if self.one_in(8) { 2 } else { 1 });
            let fields = (0..length).map(|_| {
                if sends { self.value(locals) } else { self.pick(&[locals, locals, &["m", "m", "a"]].concat()) }
            });
            let fields: Vec<&str> = fields.collect();
            variables.extend(fields.iter().find(|field| **field == "m"));
            statements.push(format!("{channel} {} <{}>;", if sends { "!" } else { "?" }, fields.join(", ")));
        }
        if self.one_in(6) {
            statements.push(format!("when {};", self.comparison(&variables)));
        }
        if !self.one_in(3) {
            statements.push(format!("{} := {};", self.pick(locals), self.value(&variables)));
        }
        if self.spawns && self.one_in(3) {
            let kind = self.rng.usize(..self.kinds.len());
            statements.push(format!(
                "run T{kind} with {} := {};",
                self.pick(self.kinds[kind].locals),
                self.value(&variables)
            ));
        }
        self.rng.shuffle(&mut statements);
        statements.join(" ")
    }

    fn pattern(&mut self, start: &[usize]) -> String {
        let (mut atoms, mut variables) = (Vec::new(), Vec::new());
        for (nth, started) in start.iter().enumerate().take(self.rng.usize(1..=2)) {
            let kind = if self.spawns { self.rng.usize(..self.kinds.len()) } else { *started };
            let arguments: Vec<String> = self.kinds[kind].locals.iter().map(|local| format!("{local}{nth}")).collect();
            atoms.push(format!("T{kind}.s{}({})", self.rng.usize(1..self.kinds[kind].locations), arguments.join(", ")));
            variables.extend(arguments);
        }
        let variables: Vec<&str> = variables.iter().map(String::as_str).collect();
        let comparisons: Vec<String> = (0..1 + u8::from(self.one_in(3))).map(|_| self.comparison(&variables)).collect();
        format!("{} : {}", atoms.join(" | "), comparisons.join(", "))
    }
}
