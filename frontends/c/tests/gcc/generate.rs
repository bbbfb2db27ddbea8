//! Random programs that take no input, end soon, and print as they go. Their behaviour may be undefined.

use fastrand::Rng;
use itertools::Itertools;

const TYPES: [&str; 10] = [
    "_Bool",
    "char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "long long",
];
const CONSTANTS: [&str; 16] = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "-1",
    "-9",
    "100",
    "255",
    "'a'",
    "65535",
    "0x80000000",
    "4294967295u",
    "-40000",
    "12L",
    "0xf0ul",
];
const VARIABLES: usize = 5;

pub struct Generator {
    rng: Rng,
    /// Whether it uses only operations that have a linear form in integers.
    is_linear: bool,
    labels: usize,
}

pub fn program(seed: u64) -> String {
    let mut it = Generator { rng: Rng::with_seed(seed), is_linear: seed.is_multiple_of(2), labels: 0 };
    let (cell, field, narrow) = (it.ty(), it.ty(), it.ty());
    let variables = (0..VARIABLES).map(|number| format!("{} v{number} = {};", it.ty(), it.pick(&CONSTANTS))).join(" ");
    let body = (0..10).map(|_| it.statement(2)).join("\n  ");
    let last = (0..VARIABLES).map(|number| format!("show(v{number});")).join(" ");
    format!(
        "int printf(const char *, ...);
unsigned long long shown; int count;
void show(unsigned long long value) {{ shown = value; count++; printf(\"%llu\\n\", value); }}
struct pair {{ {field} first; {cell} rest[2]; unsigned bits : 3; }} pairs[2] = {{ {{ 1, 2, 3 }}, {{ .rest[1] = 9 }} }};
{cell} grid[2][3] = {{ 4, 5, 6, 7 }}, wide[40] = {{ [33] = 8 }};
{narrow} narrow({narrow} x) {{ return x; }}
unsigned sum(unsigned n, {cell} *p) {{ return n == 0 ? *p : n + sum(n - 1, p); }}
void swap({cell} *a, {cell} *b) {{ {cell} t = *a; *a = *b; *b = t; }}
struct pair turned(struct pair p) {{ swap(p.rest, p.rest + 1); return p; }}
int main(void) {{
  {variables}
  {cell} own = 3, *p = &own; struct pair *q = pairs;
  {body}
  {last}
}}
"
    )
}

impl Generator {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.rng.usize(..options.len())]
    }

    fn ty(&mut self) -> &'static str {
        self.pick(&TYPES)
    }

    fn index(&mut self, length: u8) -> String {
        format!("(unsigned) v{} % {length}", self.rng.usize(..VARIABLES))
    }

    fn cell(&mut self) -> String {
        match self.rng.u8(..5) {
            0 => format!("grid[{}][{}]", self.index(2), self.index(3)),
            1 => format!("wide[{}]", self.index(40)),
            2 => format!("q->rest[{}]", self.index(2)),
            3 => "own".into(),
            _ => "(*p)".into(),
        }
    }

    fn place(&mut self) -> String {
        match self.rng.u8(..9) {
            0..3 => self.cell(),
            3 => self.pick(&["q->first", "pairs[1].first", "q->bits"]).into(),
            _ => format!("v{}", self.rng.usize(..VARIABLES)),
        }
    }

    /// An operator and its right operand.
    fn operation(&mut self, depth: u8) -> (&'static str, String) {
        match self.rng.u8(..8) {
            0..4 => (self.pick(&["+", "-", "+", "-", "*"]), self.value(depth)),
            4 => (self.pick(&["/", "%"]), self.pick(&["2", "3", "-5", "16", "7u"]).into()),
            5 if self.is_linear => (self.pick(&["<<", ">>"]), self.rng.u8(..12).to_string()),
            5 => (self.pick(&["<<", ">>"]), format!("({} & 15)", self.value(depth))),
            _ if self.is_linear => {
                (self.pick(&["&", "|", "^"]), self.pick(&["1", "6", "0xff0", "-4", "5u", "~8"]).into())
            }
            _ => (self.pick(&["&", "|", "^", "/"]), self.value(depth)),
        }
    }

    fn value(&mut self, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.rng.u8(..4) == 0 { self.pick(&CONSTANTS).into() } else { self.place() };
        };
        let first = self.value(depth);
        match self.rng.u8(..11) {
            0 => format!("(({}) {first})", self.ty()),
            1 => format!("({} {first})", self.pick(&["-", "~", "!"])),
            2 | 3 => {
                format!("({first} {} {})", self.pick(&["<", "<=", "==", "!=", ">", "&&", "||"]), self.value(depth))
            }
            4 => format!("({first} ? {} : {})", self.value(depth), self.value(depth)),
            5 => format!("narrow({first})"),
            6 => format!("sum({}, p)", self.index(4)),
            _ => {
                let (operator, second) = self.operation(depth);
                format!("({first} {operator} {second})")
            }
        }
    }

    fn statement(&mut self, depth: u8) -> String {
        let inner = |it: &mut Self| it.statement(depth - 1);
        match self.rng.u8(..if depth == 0 { 9 } else { 14 }) {
            0 | 1 => format!("{} = {};", self.place(), self.value(2)),
            2 => {
                let (place, (operator, value)) = (self.place(), self.operation(1));
                format!("{place} {operator}= {value};")
            }
            3 => format!("show(v{}{});", self.rng.usize(..VARIABLES), self.pick(&["++", "--"])),
            4 => format!("p = &{}; q = pairs + {};", self.cell(), self.index(2)),
            5 => format!("swap(p, &{});", self.cell()),
            6 => format!("*q = turned(pairs[{}]);", self.index(2)),
            7 | 8 => format!("show({});", self.value(3)),
            9 => format!("if ({}) {{ {} }} else {{ {} }}", self.value(1), inner(self), inner(self)),
            10 => format!(
                "for (int i = 0; i < 3; i++) {{ if ({}) {}; {} }}",
                self.value(1),
                self.pick(&["break", "continue"]),
                inner(self)
            ),
            11 => format!(
                "switch ({}) {{ case 0: {} case 2: {} break; default: {} }}",
                self.index(3),
                inner(self),
                inner(self),
                inner(self)
            ),
            12 => format!("{{ int n = 2; do {{ {} }} while (--n); }}", inner(self)),
            _ => {
                self.labels += 1;
                let label = self.labels;
                format!("if ({}) goto l{label}; {} l{label}: ;", self.value(1), inner(self))
            }
        }
    }
}
