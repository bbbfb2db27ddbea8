//! Reading DWARF.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::{AttributeValue, DwAt, EndianSlice, RunTimeEndian, UnitOffset};
use tribunal_ir::Op;

use super::Image;
use super::debug::{Debug, Function, Operation, Scalar, Struct, Variable};

/// How far types, scopes and references are followed into one another.
const MAX_DEPTH: usize = 32;
const MAX_FIELDS: usize = 4096;

type Reader<'d> = EndianSlice<'d, RunTimeEndian>;
type Entry<'d> = gimli::DebuggingInformationEntry<Reader<'d>>;
type Value<'d> = AttributeValue<Reader<'d>>;

#[derive(Clone, Copy)]
struct Unit<'u, 'd>(gimli::UnitRef<'u, Reader<'d>>);

impl Debug {
    /// `section` gives a section's bytes by its name. What cannot be read is left out.
    pub fn read<'d>(image: &Image, is_big_endian: bool, section: impl Fn(&str) -> Option<&'d [u8]>) -> Debug {
        let endian = if is_big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let Ok(dwarf) = gimli::Dwarf::load(|id| {
            Ok::<_, std::convert::Infallible>(EndianSlice::new(section(id.name()).unwrap_or_default(), endian))
        });
        let (mut debug, mut headers) = (Debug::default(), dwarf.units());
        while let Ok(Some(header)) = headers.next() {
            let Ok(unit) = dwarf.unit(header) else { continue };
            let unit = Unit(unit.unit_ref(&dwarf));
            debug.add_lines(image, unit);
            let mut entries = unit.0.entries();
            while let Ok(Some(entry)) = entries.next_dfs() {
                match entry.tag() {
                    gimli::DW_TAG_subprogram => debug.functions.extend(unit.function(image, entry)),
                    gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type | gimli::DW_TAG_typedef => {
                        let Some((name, layout)) = unit.name(entry).zip(unit.layout(entry)) else { continue };
                        let known = debug.structs.entry(name).or_default();
                        known.extend((!known.contains(&layout)).then_some(layout));
                    }
                    _ => {}
                }
            }
        }
        debug
    }

    fn add_lines(&mut self, image: &Image, unit: Unit) {
        let Some(mut rows) = unit.0.line_program.clone().map(|program| program.rows()) else { return };
        let mut is_discarded = None;
        while let Ok(Some((header, row))) = rows.next_row() {
            // The linker leaves the lines of a routine that it has dropped at address zero.
            let is_skipped = *is_discarded.get_or_insert_with(|| image.kind_at(row.address()).is_none());
            let name = row.file(header).and_then(|file| unit.text(file.path_name()));
            if row.end_sequence() {
                self.lines.entry(if is_skipped { 0 } else { row.address() }).or_insert((0, 0));
                is_discarded = None;
            } else if let Some(name) = name.filter(|_| !is_skipped) {
                let line = row.line().and_then(|line| u32::try_from(line.get()).ok()).unwrap_or(0);
                self.lines.insert(row.address(), (self.files.insert_full(name).0, line));
            }
        }
    }
}

impl<'d> Unit<'_, 'd> {
    fn text(self, value: Value<'d>) -> Option<String> {
        Some(self.0.attr_string(value).ok()?.to_string_lossy().into_owned())
    }

    fn follow(self, entry: &Entry<'d>, attribute: DwAt) -> Option<Entry<'d>> {
        let AttributeValue::UnitRef(offset) = self.attribute(entry, attribute)? else { return None };
        self.0.entry(offset).ok()
    }

    /// A copy of a function that is also inlined has only addresses of its own.
    fn attribute(self, entry: &Entry<'d>, attribute: DwAt) -> Option<Value<'d>> {
        entry.attr_value(attribute).or_else(|| {
            let AttributeValue::UnitRef(origin) = entry.attr_value(gimli::DW_AT_abstract_origin)? else { return None };
            self.0.entry(origin).ok()?.attr_value(attribute)
        })
    }

    fn name(self, entry: &Entry<'d>) -> Option<String> {
        self.text(self.attribute(entry, gimli::DW_AT_name)?)
    }

    fn number(self, entry: &Entry<'d>, attribute: DwAt) -> Option<u64> {
        self.attribute(entry, attribute)?.udata_value()
    }

    fn children(self, parent: UnitOffset) -> Vec<Entry<'d>> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.0.entries_tree(Some(parent))
            && let Ok(mut children) = tree.root().map(|root| root.children())
        {
            while let Ok(Some(child)) = children.next() {
                found.push(child.entry().clone());
            }
        }
        found
    }

    /// The type behind any typedefs and qualifiers.
    fn plain(self, entry: Entry<'d>) -> Option<Entry<'d>> {
        use gimli::{
            DW_TAG_atomic_type, DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_typedef, DW_TAG_volatile_type,
        };
        let wrappers =
            [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type, DW_TAG_atomic_type];
        let mut chain = std::iter::successors(Some(entry), |it| self.follow(it, gimli::DW_AT_type)).take(MAX_DEPTH);
        chain.find(|it| !wrappers.contains(&it.tag()))
    }

    fn type_of(self, entry: &Entry<'d>) -> Option<Entry<'d>> {
        self.plain(self.follow(entry, gimli::DW_AT_type)?)
    }

    fn size(self, of: &Entry<'d>, depth: usize) -> Option<u64> {
        match of.tag() {
            gimli::DW_TAG_pointer_type => Some(self.0.encoding().address_size.into()),
            gimli::DW_TAG_array_type if depth < MAX_DEPTH => {
                let element = self.size(&self.type_of(of)?, depth + 1)?;
                self.children(of.offset()).iter().try_fold(element, |size, range| {
                    let last = || self.number(range, gimli::DW_AT_upper_bound)?.checked_add(1);
                    size.checked_mul(self.number(range, gimli::DW_AT_count).or_else(last).unwrap_or(0))
                })
            }
            _ => self.number(of, gimli::DW_AT_byte_size),
        }
    }

    /// For an integer or a pointer, its size and its kind.
    fn scalar(self, of: &Entry<'d>) -> Option<(u64, Scalar)> {
        let kind = match (of.tag(), self.attribute(of, gimli::DW_AT_encoding)) {
            (gimli::DW_TAG_pointer_type, _) => Scalar::Unsigned,
            (_, Some(AttributeValue::Encoding(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char))) => Scalar::Signed,
            (_, Some(AttributeValue::Encoding(gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char))) => {
                Scalar::Unsigned
            }
            (_, Some(AttributeValue::Encoding(gimli::DW_ATE_boolean))) => Scalar::Boolean,
            _ => return None,
        };
        Some((self.size(of, 0)?, kind))
    }

    fn layout(self, entry: &Entry<'d>) -> Option<Struct> {
        let whole = self.plain(entry.clone()).filter(is_aggregate)?;
        let mut layout = Struct { size: self.size(&whole, 0)?, fields: BTreeMap::new() };
        let mut pending = vec![(whole, String::new(), 0u64)];
        for _ in 0..MAX_FIELDS {
            let Some((outer, prefix, start)) = pending.pop() else { break };
            let members = self.children(outer.offset()).into_iter().filter(|it| it.tag() == gimli::DW_TAG_member);
            for member in members.filter(|member| !member.has_attr(gimli::DW_AT_bit_size)) {
                let location = member.attr_value(gimli::DW_AT_data_member_location);
                let offset = start.checked_add(location.map_or(Some(0), |it| it.udata_value())?)?;
                let (own, name) = (self.type_of(&member)?, self.name(&member).map(|name| format!("{prefix}{name}")));
                layout.fields.extend(name.clone().zip(self.size(&own, 0).map(|size| (offset, size))));
                let inner = name.map_or(prefix.clone(), |name| name + ".");
                pending.extend(is_aggregate(&own).then_some((own, inner, offset)));
            }
        }
        Some(layout)
    }

    fn ranges(self, entry: &Entry<'d>) -> Vec<Range<u64>> {
        let Ok(mut ranges) = self.0.die_ranges(entry) else { return Vec::new() };
        std::iter::from_fn(|| ranges.next().ok()?).map(|range| range.begin..range.end).collect()
    }

    fn function(self, image: &Image, entry: &Entry<'d>) -> Option<(u64, Function)> {
        let code = self.ranges(entry).into_iter().next().filter(|code| image.kind_at(code.start).is_some())?;
        let mut function = Function { end: code.end, parameters: Vec::new(), variables: Vec::new() };
        // A clone such as `f.isra.0` has other parameters than its source, and a large result takes the first register.
        let is_itself = image.symbols.get(&self.name(entry)?).is_some_and(|it| it.value as u64 == code.start);
        let two_words = 2 * u64::from(self.0.encoding().address_size);
        if is_itself && self.type_of(entry).is_none_or(|result| self.size(&result, 0) <= Some(two_words)) {
            let declared = self.follow(entry, gimli::DW_AT_abstract_origin).map_or(entry.offset(), |it| it.offset());
            let parameters =
                self.children(declared).into_iter().filter(|it| it.tag() == gimli::DW_TAG_formal_parameter);
            function.parameters.extend(parameters.map_while(|parameter| {
                let (size, kind) = self.scalar(&self.type_of(&parameter)?)?;
                Some((self.name(&parameter)?, size, kind))
            }));
        }
        self.add_variables(&mut function, entry, 0);
        Some((code.start, function))
    }

    fn add_variables(self, function: &mut Function, scope: &Entry<'d>, depth: usize) {
        let (ranges, children) = (self.ranges(scope), self.children(scope.offset()));
        for child in &children {
            match child.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    function.variables.extend(self.variable(child, &ranges));
                }
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine if depth < MAX_DEPTH => {
                    self.add_variables(function, child, depth + 1);
                }
                _ => {}
            }
        }
    }

    fn variable(self, entry: &Entry<'d>, scope: &[Range<u64>]) -> Option<Variable> {
        let mut expressions = Vec::new();
        match entry.attr_value(gimli::DW_AT_location) {
            Some(AttributeValue::Exprloc(only)) => expressions.extend(scope.iter().map(|range| (range.clone(), only))),
            Some(list) => {
                let mut list = self.0.attr_locations(list).ok()??;
                expressions
                    .extend(std::iter::from_fn(|| list.next().ok()?).map(|it| (it.range.begin..it.range.end, it.data)));
            }
            None => {}
        }
        let locations = expressions.into_iter().filter_map(|(range, it)| Some((range, self.operations(it, false)?)));
        Some(Variable {
            name: self.name(entry)?,
            size: self.size(&self.type_of(entry)?, 0)?,
            locations: locations.collect(),
        })
    }

    /// The frame's base is taken to be the stack pointer on entry, as gcc has it. Only hints and names rest on that.
    fn operations(self, expression: gimli::Expression<Reader<'d>>, is_nested: bool) -> Option<Vec<Operation>> {
        use Operation::*;
        let (mut source, mut found) = (expression.operations(self.0.encoding()), Vec::new());
        while let Some(operation) = source.next().ok()? {
            found.extend(match operation {
                gimli::Operation::Register { register } => vec![Register(register.0.into()), IsValue],
                gimli::Operation::RegisterOffset { register, offset, .. } => {
                    vec![Register(register.0.into()), Constant(offset), Binary(Op::BvAdd)]
                }
                gimli::Operation::EntryValue { expression } if !is_nested => {
                    let [Register(number), IsValue] = self.operations(gimli::Expression(expression), true)?[..] else {
                        return None;
                    };
                    vec![EntryRegister(number)]
                }
                gimli::Operation::FrameOffset { offset } => vec![Frame(offset)],
                gimli::Operation::Address { address: value } | gimli::Operation::UnsignedConstant { value } => {
                    vec![Constant(value as i64)]
                }
                gimli::Operation::SignedConstant { value } => vec![Constant(value)],
                gimli::Operation::PlusConstant { value } => vec![Constant(value as i64), Binary(Op::BvAdd)],
                gimli::Operation::Plus => vec![Binary(Op::BvAdd)],
                gimli::Operation::Minus => vec![Binary(Op::BvSub)],
                gimli::Operation::Mul => vec![Binary(Op::BvMul)],
                gimli::Operation::And => vec![Binary(Op::BvAnd)],
                gimli::Operation::Shl => vec![Binary(Op::BvShl)],
                gimli::Operation::Shr => vec![Binary(Op::BvLshr)],
                gimli::Operation::Neg => vec![Unary(Op::BvNeg)],
                gimli::Operation::Not => vec![Unary(Op::BvNot)],
                gimli::Operation::StackValue => vec![IsValue],
                _ => return None,
            });
        }
        Some(found)
    }
}

fn is_aggregate(entry: &Entry) -> bool {
    [gimli::DW_TAG_structure_type, gimli::DW_TAG_union_type].contains(&entry.tag())
}
