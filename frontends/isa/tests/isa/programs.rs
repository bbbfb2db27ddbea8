//! Random programs with sections, data, symbols and code assemble as they do with GNU as and ld.

use fastrand::Rng;

use crate::gnu::{assert_agrees, forms, instruction};

const PROGRAMS: u64 = 150;
const STATEMENTS: usize = 90;
/// What follows `.section`, and what the section may hold.
const SECTIONS: [(&str, Holds); 19] = [
    (".text", Holds::Code),
    (".text.cold, \"ax\"", Holds::Code),
    (".text.hot", Holds::Code),
    (".init", Holds::Code),
    (".fast-code, \"awx\", @progbits", Holds::Code),
    (".data.run, \"ax\"", Holds::Code),
    (".text.variables, \"aw\"", Holds::Data),
    (".rodata", Holds::Data),
    (".rodata.settings, \"aw\"", Holds::Data),
    (".rodata1", Holds::Data),
    ("\"constants\", \"a\", %progbits", Holds::Data),
    (".data", Holds::Data),
    (".data.looks_constant, \"a\"", Holds::Data),
    (".sbss.filled, \"aw\"", Holds::Data),
    (".bss.filled, \"aw\", @progbits", Holds::Data),
    (".bss", Holds::Zeros),
    (".bss.more, \"a\"", Holds::Zeros),
    (".sbss, \"aw\", @nobits", Holds::Zeros),
    (".blank, \"a\", @nobits", Holds::Zeros),
];
const ROUTINES: [&str; 3] = ["routine", "exported", "replaceable"];

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Code,
    Data,
    Zeros,
}

struct Writer {
    rng: Rng,
    lines: Vec<String>,
    holds: Holds,
    forms: Vec<&'static str>,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    /// A number that is known where it stands.
    fn expression(&mut self, depth: u32) -> String {
        let number = self.rng.u32(..) >> self.rng.u32(..32);
        let operator = self.pick(&["+", "-", "*", "&", "|", "^"]);
        match self.rng.u8(..if depth == 0 { 3 } else { 9 }) {
            0 => number.to_string(),
            1 => [format!("{number:#x}"), format!("0{number:o}"), format!("{number:#b}")][self.rng.usize(..3)].clone(),
            2 => self.pick(&["early", "'a'", "'\\n'", "'#'"]).into(),
            3 => format!("{}({})", self.pick(&["", "-", "~", "!"]), self.expression(depth - 1)),
            4 => format!("{} {} {}", self.expression(depth - 1), self.pick(&["/", "%", "<<", ">>"]), 1 + number % 40),
            _ => format!("{} {operator} {}", self.expression(depth - 1), self.expression(depth - 1)),
        }
    }

    fn fill(&mut self) -> u8 {
        if self.holds == Holds::Zeros { 0 } else { self.rng.u8(..) }
    }

    fn alignment(&mut self) -> String {
        let (power, most, fill) = (self.rng.u32(..7), self.rng.u32(..12), self.fill());
        let (directive, wide) = (self.pick(&[".balign", ".p2align", ".align"]), self.pick(&["w", "l"]));
        let to = if directive == ".balign" { 1 << power } else { power };
        match self.rng.u8(..6) {
            0 => format!("{directive} {to}, {fill}"),
            1 => format!("{directive} {to},, {most}"),
            2 => format!("{directive} {to}, {fill}, {most}"),
            3 if directive != ".align" => format!(".balign 4, 0; {directive}{wide} {to}, {fill} * 0x83"),
            _ => format!("{directive} {to}"),
        }
    }

    fn space(&mut self) -> String {
        let (fill, name) = (self.fill(), format!("v{}", self.lines.len()));
        let cells = if self.rng.u8(..30) == 0 { 4000 } else { self.rng.u32(..200) >> self.rng.u32(..5) };
        match self.rng.u8(..8) {
            0 => format!(".org . + {cells}, {fill}"),
            1 => format!(". = . + {cells}"),
            2 => format!("{name}: .zero {cells}"),
            3 => format!(".lcomm {name}, {}", cells % 20),
            4 => format!(".local {name}; .comm {name}, {}{}", cells % 20, self.pick(&["", ", 2", ", 32"])),
            5 => format!("probe{name}: .zero 1"),
            _ => format!("{} {cells}, {fill}", self.pick(&[".space", ".skip"])),
        }
    }

    fn data(&mut self) -> String {
        let value = self.expression(3);
        match self.rng.u8(..6) {
            0 => format!(".byte ({value}) & 255, -128"),
            1 => format!("{} ({value}) % 32768", self.pick(&[".half", ".short", ".2byte"])),
            2 => format!("{} {value}", self.pick(&[".quad", ".dword", ".8byte"])),
            3 => format!("{} \"a;#\\t\\0\", \"\\x7f\"", self.pick(&[".ascii", ".asciz", ".string"])),
            _ => {
                let value =
                    self.pick(&["late", "derived + 1", "early & 255", "routine", "1b", "2f + 4", ".", "shared"]);
                format!("{} {value}, .", self.pick(&[".word", ".long", ".4byte"]))
            }
        }
    }

    fn symbol(&mut self) -> String {
        let (name, value) = match self.rng.u8(..3) {
            0 => ("early", format!("({}) & 0xfffff", self.expression(2))),
            1 => ("late", self.rng.u16(..).to_string()),
            _ => ("derived", "late * 2".into()),
        };
        if self.rng.bool() {
            format!("{name} = {value}")
        } else {
            format!("{} {name}, {value}", self.pick(&[".set", ".equ"]))
        }
    }

    fn code(&mut self) -> String {
        let (template, label) = (self.forms[self.rng.usize(..self.forms.len())], self.pick(&["", "", "1:", "2:"]));
        let labels = [&ROUTINES[..], &["1b", "1f", "2b", "2f"]].concat();
        let text = match self.rng.u8(..8) {
            0 => format!("{} {}", self.pick(&["beqz a0,", "bnez t0,", "bgtu a0, a1,", "j", "jal"]), self.pick(&labels)),
            1 => format!("{} a0, {}", self.pick(&["la", "lla"]), self.pick(&["early", "late", "shared + 2"])),
            2 => "3: auipc a0, %pcrel_hi(shared); lw a1, %pcrel_lo(3b)(a0)".into(),
            3 => format!("lui a0, %hi({0}); addi a0, a0, %lo({0}) + 4", self.pick(&["early", "late", "shared"])),
            _ if template.starts_with("c.") => {
                format!(".option push; .option rvc; {}; .option pop", instruction(&mut self.rng, template, &labels))
            }
            _ => instruction(&mut self.rng, template, &labels),
        };
        format!(".balign 2, 0; {label} {text}")
    }

    fn enter(&mut self, (section, holds): (&str, Holds)) -> String {
        self.holds = holds;
        if [".text", ".data", ".bss"].contains(&section) { section.into() } else { format!(".section {section}") }
    }

    fn statement(&mut self) -> String {
        let section = SECTIONS[self.rng.usize(..SECTIONS.len()) >> self.rng.u32(..3)];
        match (self.rng.u8(..20), self.holds) {
            (0 | 1, _) => self.enter(section),
            (2 | 3, _) => self.alignment(),
            (4, _) => self.symbol(),
            (5, _) => self.pick(&[".option rvc", ".option norvc"]).into(),
            (6..=8, _) | (_, Holds::Zeros) => self.space(),
            (9 | 10, _) | (_, Holds::Data) => self.data(),
            _ => self.code(),
        }
    }
}

fn program(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), lines: Vec::new(), holds: Holds::Code, forms: forms() };
    let architecture = writer.pick(&["", ".attribute arch, \"rv32i2p1_m2p0_a2p1_c2p0_zicsr2p0_zifencei2p0\""]);
    writer.lines.push(format!("{architecture}\n.globl exported; early = 5; 1: 2:"));
    for routine in ROUTINES {
        for _ in 0..STATEMENTS / ROUTINES.len() {
            let line = writer.statement();
            writer.lines.push(format!("at{}: {line}", writer.lines.len()));
        }
        let section = SECTIONS[writer.rng.usize(..3)];
        let line = format!("{}; .balign 2, 0; {routine}: 1: 2: nop", writer.enter(section));
        writer.lines.push(line);
    }
    // The order of several common symbols is the linker's own choice.
    let common = format!(".comm shared, {}{}", writer.rng.u8(1..40), writer.pick(&["", ", 4"]));
    let far = format!(".section .far, \"a\"; .byte 1; .org {}", writer.rng.u8(1..));
    format!("{}\n{common}\n{far}\n.weak replaceable; late = 77; derived = 78\n", writer.lines.join("\n"))
}

#[test]
fn random_programs_have_the_same_bytes_symbols_and_constants() {
    (0..PROGRAMS).for_each(|seed| assert_agrees(&program(seed)));
}
