//! Parsing `.sd` files.

use std::path::Path;

use tribunal_ir::Sort;
use tribunal_syntax::{Cursor, Source, TokenKind};

use crate::expr::{self, Definitions, Expr, Kind, Name, Place, comma_list, expression, name, quoted};
use crate::image::Image;
use crate::machine::{BUILT_IN, Machine};
use crate::{Result, assembly, elf, files};

#[derive(Default)]
pub struct Spec {
    pub machine: Option<Machine>,
    pub image: Option<Image>,
    pub definitions: Definitions,
    pub lemmas: Vec<Lemma>,
    pub deltas: Vec<Delta>,
    pub places: Vec<(Name, Sort)>,
    pub disjoint: Vec<Vec<Name>>,
    /// Each part with its whole.
    pub parts: Vec<(Name, Name)>,
    pub axioms: Vec<Delta>,
    pub devices: Vec<Device>,
}

pub struct Delta {
    pub name: Name,
    pub call: Option<Expr>,
    pub stack: Option<Expr>,
    /// Values that the claim holds for, whatever they are.
    pub given: Vec<(Name, Sort)>,
    pub env: Vec<Place>,
    pub pre: Vec<Expr>,
    pub mods: Vec<Mod>,
    pub reads: Option<Vec<Place>>,
    pub devices: Vec<Device>,
    pub lists: Vec<List>,
    pub post: Vec<Expr>,
    pub loops: Vec<Loop>,
    pub lemmas: Vec<Lemma>,
    /// How many of the file's lemmas come before it.
    pub earlier_lemmas: usize,
}

pub struct Mod {
    pub places: Vec<Place>,
    pub may_overlap: bool,
}

pub struct Device {
    pub name: Name,
    pub place: Place,
}

/// `list name from first to end link offset size bytes;`
pub struct List {
    pub name: Name,
    pub first: Expr,
    pub end: Option<Expr>,
    pub link: Expr,
    pub size: Expr,
}

pub struct Loop {
    pub label: Expr,
    /// For `at loop 2`, which has `loop` as its label.
    pub number: Option<u64>,
    pub invariants: Vec<Expr>,
    pub measure: Option<Expr>,
}

pub struct Lemma {
    pub name: Option<Name>,
    pub variables: Vec<(Name, Sort)>,
    pub body: Expr,
}

pub fn parse(source: &Source, folder: &Path) -> Result<Spec> {
    let mut parser = Parser { source, folder, cursor: expr::cursor(source)?, spec: Spec::default() };
    while !parser.cursor.at_end() {
        parser.item()?;
    }
    Ok(parser.spec)
}

struct Parser<'s> {
    source: &'s Source,
    folder: &'s Path,
    cursor: Cursor<'s>,
    spec: Spec,
}

/// `a, b: sort, c: sort`
fn declarations(cursor: &mut Cursor) -> Result<Vec<(Name, Sort)>> {
    let groups = comma_list(cursor, |cursor| {
        let names = comma_list(cursor, name)?;
        cursor.expect(":")?;
        let sort = expr::sort(cursor)?;
        Ok(names.into_iter().map(|name| (name, sort.clone())).collect::<Vec<_>>())
    })?;
    Ok(groups.concat())
}

impl Parser<'_> {
    fn item(&mut self) -> Result<()> {
        let (before, keyword) = (self.cursor.clone(), self.cursor.advance());
        let (has_machine, has_places) = (self.spec.machine.is_some(), !self.spec.places.is_empty());
        match keyword.text {
            _ if keyword.kind == TokenKind::Word && self.cursor.eat("in") => {
                self.spec.parts.push((keyword.into(), name(&mut self.cursor)?));
            }
            "machine" if has_machine || has_places => {
                return Err(keyword.error("a file has one machine, or its own places"));
            }
            "places" | "disjoint" | "axiom" if has_machine => {
                return Err(keyword.error(format!("`{}` is for files without a machine", keyword.text)));
            }
            "machine" => self.spec.machine = Some(self.machine()?),
            "program" if self.spec.image.is_some() => return Err(keyword.error("a file has one program")),
            "program" => return self.program(keyword.into()),
            "device" => {
                let devices = self.devices()?;
                self.spec.devices.extend(devices);
            }
            "def" => expr::definition(&mut self.cursor, &mut self.spec.definitions)?,
            "lemma" => return self.lemma().map(|lemma| self.spec.lemmas.push(lemma)),
            "delta" => return self.delta().map(|delta| self.spec.deltas.push(delta)),
            "axiom" => return self.delta().map(|axiom| self.spec.axioms.push(axiom)),
            "places" => self.spec.places.extend(declarations(&mut self.cursor)?),
            "disjoint" => {
                self.cursor.expect("(")?;
                self.spec.disjoint.push(comma_list(&mut self.cursor, name)?);
                self.cursor.expect(")")?;
            }
            _ => {
                return Err(
                    before.unexpected("`machine`, `program`, `delta`, `lemma`, `def`, `device`, `places` or `axiom`")
                );
            }
        }
        self.cursor.expect(";").map(drop)
    }

    fn machine(&mut self) -> Result<Machine> {
        let (is_path, name) = (self.cursor.peek().kind == TokenKind::Quoted, name(&mut self.cursor)?);
        let description = match BUILT_IN.iter().find(|(known, _)| *known == name.text) {
            _ if is_path => files::source(&name, &files::read(self.folder, &name)?),
            Some((known, text)) => Source::new(format!("{known}.isa"), text),
            None => {
                return Err(
                    name.error("the machines are `rv32`, `rv64` and `h316`; give a description's path in quotes")
                );
            }
        };
        Machine::parse(description).map_err(|fault| name.error(fault))
    }

    fn program(&mut self, keyword: Name) -> Result<()> {
        let machine = self.spec.machine.as_ref().ok_or_else(|| keyword.error("a program follows its `machine`"))?;
        if self.cursor.at("{") {
            let (image, end) = assembly::assemble(machine, self.source, self.cursor.peek().end(), true)?;
            self.spec.image = Some(image);
            self.cursor.skip_to(end + 1);
            self.cursor.eat(";");
            return Ok(());
        }
        let paths = comma_list(&mut self.cursor, quoted)?.into_iter();
        let files = paths.map(|path| Ok((files::read(self.folder, &path)?, path))).collect::<Result<Vec<_>>>()?;
        self.spec.image = Some(match &files[..] {
            [(bytes, path)] if !elf::is_binary(bytes) => {
                let text = files::source(path, bytes);
                let assembled = assembly::assemble(machine, &text, 0, false);
                let (image, _) = assembled.map_err(|fault| path.error(files::locate(&text, &fault)))?;
                Image { file: Some(path.text.clone()), ..image }
            }
            _ => elf::load(machine, &files, self.later_names())?,
        });
        self.cursor.expect(";").map(drop)
    }

    /// The words from here on, which say what is wanted of an archive.
    fn later_names(&self) -> Vec<String> {
        let mut ahead = self.cursor.clone();
        let tokens = std::iter::from_fn(|| (!ahead.at_end()).then(|| ahead.advance()));
        tokens.map(|token| token.text.trim_matches('"').to_owned()).collect()
    }

    /// `name = place, ...`
    fn devices(&mut self) -> Result<Vec<Device>> {
        comma_list(&mut self.cursor, |cursor| {
            let name = name(cursor)?;
            cursor.expect("=")?;
            Ok(Device { name, place: expr::place(cursor)? })
        })
    }

    fn list(&mut self) -> Result<List> {
        let after = |cursor: &mut Cursor, keyword| cursor.expect(keyword).and_then(|_| expression(cursor));
        let (name, first) = (name(&mut self.cursor)?, after(&mut self.cursor, "from")?);
        let end = self.cursor.at("to").then(|| after(&mut self.cursor, "to")).transpose()?;
        Ok(List { name, first, end, link: after(&mut self.cursor, "link")?, size: after(&mut self.cursor, "size")? })
    }

    /// `lemma fact;`, `lemma name: fact;` or `lemma name(x: u32): fact;`
    fn lemma(&mut self) -> Result<Lemma> {
        let mut ahead = self.cursor.clone();
        let heading = name(&mut ahead).and_then(|name| {
            let mut variables = Vec::new();
            if ahead.eat("(") {
                variables = declarations(&mut ahead)?;
                ahead.expect(")")?;
            }
            ahead.expect(":").map(|_| (Some(name), variables))
        });
        if heading.is_ok() {
            self.cursor = ahead;
        }
        let ((name, variables), body) = (heading.unwrap_or_default(), expression(&mut self.cursor)?);
        self.cursor.expect(";")?;
        Ok(Lemma { name, variables, body })
    }

    fn delta(&mut self) -> Result<Delta> {
        let mut delta = Delta {
            name: name(&mut self.cursor)?,
            call: None,
            stack: None,
            given: Vec::new(),
            env: Vec::new(),
            pre: Vec::new(),
            mods: Vec::new(),
            reads: None,
            devices: Vec::new(),
            lists: Vec::new(),
            post: Vec::new(),
            loops: Vec::new(),
            lemmas: Vec::new(),
            earlier_lemmas: self.spec.lemmas.len(),
        };
        self.cursor.expect("{")?;
        while !self.cursor.eat("}") {
            self.clause(&mut delta)?;
        }
        Ok(delta)
    }

    fn clause(&mut self, delta: &mut Delta) -> Result<()> {
        let (before, keyword) = (self.cursor.clone(), self.cursor.advance());
        match keyword.text {
            "call" if delta.call.is_none() => delta.call = Some(self.label()?),
            "stack" if delta.stack.is_none() => delta.stack = Some(expression(&mut self.cursor)?),
            "call" | "stack" => return Err(keyword.error(format!("a delta has one `{}`", keyword.text))),
            "given" => delta.given.extend(declarations(&mut self.cursor)?),
            "env" => delta.env.extend(comma_list(&mut self.cursor, expr::place)?),
            "pre" => delta.pre.push(expression(&mut self.cursor)?),
            "post" => delta.post.push(expression(&mut self.cursor)?),
            "mod" => {
                let (places, may_overlap) = (comma_list(&mut self.cursor, expr::place)?, self.cursor.eat("may"));
                if may_overlap {
                    self.cursor.expect("overlap")?;
                }
                delta.mods.push(Mod { places, may_overlap });
            }
            "reads" | "device" | "list" if self.spec.machine.is_none() => {
                return Err(keyword.error(format!("`{}` needs a machine", keyword.text)));
            }
            "reads" if self.cursor.at(";") => _ = delta.reads.get_or_insert_default(),
            "reads" => delta.reads.get_or_insert_default().extend(comma_list(&mut self.cursor, expr::place)?),
            "device" => delta.devices.extend(self.devices()?),
            "list" => delta.lists.push(self.list()?),
            "lemma" => return self.lemma().map(|lemma| delta.lemmas.push(lemma)),
            "at" => return self.hints(delta),
            _ => {
                let clauses = "`call`, `stack`, `given`, `env`, `device`, `list`, `pre`, `mod`, `reads`, `post`, `at`";
                return Err(before.unexpected(&format!("{clauses}, `lemma` or `}}`")));
            }
        }
        self.cursor.expect(";").map(drop)
    }

    /// An address. Here `.L3` is a label, not the content of a place.
    fn label(&mut self) -> Result<Expr> {
        let Expr { kind, extent } = expression(&mut self.cursor)?;
        let name = || Name { text: self.source.text()[extent.clone()].to_owned(), extent: extent.clone() };
        Ok(Expr { kind: if matches!(kind, Kind::Content(..)) { Kind::Name(name()) } else { kind }, extent })
    }

    fn hints(&mut self, delta: &mut Delta) -> Result<()> {
        let mut hints = Loop { label: self.label()?, number: None, invariants: Vec::new(), measure: None };
        if matches!(&hints.label.kind, Kind::Name(name) if name.text == "loop") && !self.cursor.at("{") {
            hints.number = Some(expr::small_number(&mut self.cursor, 1, u32::MAX.into())?);
        }
        self.cursor.expect("{")?;
        while !self.cursor.eat("}") {
            if self.cursor.eat("lemma") {
                delta.lemmas.push(self.lemma()?);
                continue;
            } else if self.cursor.eat("invariant") {
                hints.invariants.push(expression(&mut self.cursor)?);
            } else if hints.measure.is_none() && self.cursor.eat("decreases") {
                hints.measure = Some(expression(&mut self.cursor)?);
            } else {
                return Err(self.cursor.unexpected("`invariant`, one `decreases`, `lemma` or `}`"));
            }
            self.cursor.expect(";")?;
        }
        delta.loops.push(hints);
        Ok(())
    }
}
