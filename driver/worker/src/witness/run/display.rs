//! Values as the source would write them. Whatever does not fit its format is shown as the IR has it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tribunal_ir::narration::{Format, Narration, Piece, View};
use tribunal_ir::text::TUPLE;
use tribunal_ir::{FormatId, Id, Model, Sort, TermId, Value, VarId};
use tribunal_protocol::witness::{Change, Transfer, Verb};

use crate::witness::naming::Naming;

const MAX_FORMAT_DEPTH: usize = 64;
/// A set that changes by more elements than this is shown whole.
const MAX_ELEMENTS_TOLD: usize = 3;

pub struct Display<'m> {
    model: &'m Model,
    narration: &'m Narration,
    pub naming: Naming,
    views: HashMap<VarId, &'m View>,
    hidden: HashSet<VarId>,
    /// How many values each format takes, unless it is ill formed.
    widths: Vec<Option<usize>>,
}

/// What a step does to the variables.
#[derive(Default)]
pub struct Differences {
    pub changes: Vec<Change>,
    pub transfers: Vec<Transfer>,
}

/// A field or a cell, with what follows the name of the whole to name it.
struct Part {
    suffix: String,
    format: FormatId,
    values: Vec<Value>,
}

impl<'m> Display<'m> {
    pub fn new(model: &'m Model, narration: &'m Narration) -> Display<'m> {
        let views = narration.views.iter().flat_map(|view| view.vars.iter().map(move |var| (*var, view))).collect();
        let (naming, hidden) = (Naming::new(model), model.legend.hidden.iter().copied().collect());
        Display { model, narration, naming, views, hidden, widths: widths(narration) }
    }

    pub fn is_hidden(&self, var: VarId) -> bool {
        self.hidden.contains(&var)
    }

    pub fn view(&self, var: VarId) -> Option<&'m View> {
        self.views.get(&var).copied()
    }

    /// Adds what differs among these variables, or with no `before` their values. `is_wanted` picks by position.
    pub fn compare(
        &self,
        out: &mut Differences,
        prefix: &str,
        vars: &[VarId],
        (before, after): (Option<&[Value]>, &[Value]),
        is_wanted: impl Fn(usize) -> bool,
    ) {
        let mut told: HashSet<VarId> = HashSet::new();
        for (position, var) in vars.iter().enumerate() {
            let old = before.map(|before| &before[position]);
            if old == Some(&after[position]) || told.contains(var) || self.is_hidden(*var) || !is_wanted(position) {
                continue;
            }
            let viewed = self.view(*var).and_then(|view| {
                let near = |var| vars[position..].iter().chain(&vars[..position]).position(|it| it == var);
                let slots = view.vars.iter().map(|var| Some((near(var)? + position) % vars.len()));
                let slots = slots.collect::<Option<Vec<_>>>()?;
                let values = |all: &[Value]| slots.iter().map(|slot| all[*slot].clone()).collect_vec();
                let name = format!("{prefix}{}", view.name);
                self.formatted_differences(out, name, view.format, before.map(values).as_deref(), &values(after))?;
                told.extend(&view.vars);
                Some(())
            });
            if viewed.is_none() {
                let variable = self.model.terms.variable(*var);
                let name = format!("{prefix}{}", variable.name);
                self.plain_differences(&mut out.changes, name, old, &after[position], variable.signed);
            }
        }
    }

    /// Each of the variables with its value.
    pub fn values(
        &self,
        prefix: &str,
        vars: &[VarId],
        values: &[Value],
        is_wanted: impl Fn(usize) -> bool,
    ) -> Vec<Change> {
        let mut out = Differences::default();
        self.compare(&mut out, prefix, vars, (None, values), is_wanted);
        out.changes
    }

    /// Names only the cells that changed.
    fn plain_differences(
        &self,
        out: &mut Vec<Change>,
        name: String,
        before: Option<&Value>,
        after: &Value,
        signed: bool,
    ) {
        match (before, after) {
            (Some(before), _) if before == after => {}
            (Some(Value::Vector(before)), Value::Vector(after)) => {
                for (index, (before, after)) in before.iter().zip(after.iter()).enumerate().filter(|(_, (a, b))| a != b)
                {
                    self.plain_differences(out, format!("{name}[{index}]"), Some(before), after, signed);
                }
            }
            (Some(Value::Array(before)), Value::Array(after)) if before.default() == after.default() => {
                for index in before.entries().merge(after.entries()).map(|(index, _)| index).dedup() {
                    self.plain_differences(
                        out,
                        format!("{name}[{index}]"),
                        Some(before.get(index)),
                        after.get(index),
                        signed,
                    );
                }
            }
            _ => out.push(Change { variable: name, value: self.plain(after, signed) }),
        }
    }

    fn formatted_differences(
        &self,
        out: &mut Differences,
        name: String,
        format: FormatId,
        before: Option<&[Value]>,
        after: &[Value],
    ) -> Option<()> {
        if before == Some(after) {
            return Some(());
        }
        match (self.fitting(format, after)?, before) {
            (Format::Packed(inner), Some([Value::Vector(before)])) if let [Value::Vector(after)] = after => {
                return self.formatted_differences(out, name, *inner, Some(before), after);
            }
            (kind @ (Format::Record { .. } | Format::Array { .. }), Some(before)) => {
                let (old, new) = (self.parts(format, before, after)?, self.parts(format, after, before)?);
                let changed = old.iter().zip(&new).filter(|(old, new)| old.values != new.values).collect_vec();
                let is_replaced =
                    matches!(kind, Format::Record { .. }) && changed.len() > 1 && changed.len() == new.len();
                if !is_replaced && changed.iter().all(|(_, part)| !matches!(&*part.suffix, "." | "[else]")) {
                    return changed.into_iter().try_for_each(|(old, new)| {
                        self.formatted_differences(
                            out,
                            format!("{name}{}", new.suffix),
                            new.format,
                            Some(&old.values),
                            &new.values,
                        )
                    });
                }
            }
            (Format::Set { element, sorts }, Some([Value::Vector(before)])) if let [Value::Vector(after)] = after => {
                let changed = before.iter().zip(after.iter()).positions(|(old, new)| old != new).collect_vec();
                for &rank in changed.iter().filter(|_| changed.len() <= MAX_ELEMENTS_TOLD) {
                    let verb = if before[rank] < after[rank] { Verb::Adds } else { Verb::Removes };
                    out.transfers.push(Transfer {
                        verb,
                        value: self.element(*element, sorts, rank)?,
                        place: name.clone(),
                    });
                }
            }
            _ => {}
        }
        out.changes.push(Change { variable: name, value: self.text(format, after)? });
        Some(())
    }

    fn fitting(&self, format: FormatId, values: &[Value]) -> Option<&'m Format> {
        (*self.widths.get(format.index())? == Some(values.len())).then(|| &self.narration.formats[format])
    }

    /// The fields of a record or the cells of an array. An unbounded array also lists the indices that `other` has.
    fn parts(&self, format: FormatId, values: &[Value], other: &[Value]) -> Option<Vec<Part>> {
        match (self.fitting(format, values)?, &values[0]) {
            (Format::Record { fields, .. }, _) => {
                let mut rest = values.iter().cloned();
                let field = |(name, format): &(String, FormatId)| {
                    let values = rest.by_ref().take(self.widths[format.index()]?).collect();
                    Some(Part { suffix: format!(".{name}"), format: *format, values })
                };
                fields.iter().map(field).collect()
            }
            (Format::Array { element, labels }, Value::Vector(first)) => {
                let cell = |position: usize| {
                    let label = labels.get(position).cloned().unwrap_or_else(|| position.to_string());
                    let values = cell_values(values, &Value::int(position))?;
                    Some(Part { suffix: format!("[{label}]"), format: *element, values })
                };
                (0..first.len()).map(cell).collect()
            }
            (Format::Array { element, .. }, _) => {
                let arrays =
                    values.iter().chain(other).map(|it| if let Value::Array(array) = it { Some(array) } else { None });
                let arrays = arrays.collect::<Option<Vec<_>>>()?;
                let indices = arrays.iter().flat_map(|array| array.entries()).map(|(index, _)| index).sorted().dedup();
                let cells = indices.map(|index| Some((index.to_string(), cell_values(values, index)?)));
                let usual = arrays[..values.len()].iter().map(|array| array.default().clone()).collect();
                let part = |(label, values)| Part { suffix: format!("[{label}]"), format: *element, values };
                cells.chain([Some(("else".into(), usual))]).map(|cell| cell.map(part)).collect()
            }
            _ => None,
        }
    }

    pub fn text(&self, format: FormatId, values: &[Value]) -> Option<String> {
        let listed = |parts: Vec<Part>, has_labels: bool| {
            let item = |part: Part| {
                let (label, text) = (part.suffix.trim_matches(['.', '[', ']']), self.text(part.format, &part.values)?);
                Some(match label {
                    "else" if part.suffix.starts_with('[') => format!("else {text}"),
                    _ if has_labels && !label.is_empty() => format!("{label}: {text}"),
                    _ => text,
                })
            };
            Some(parts.into_iter().map(item).collect::<Option<Vec<_>>>()?.join(", "))
        };
        Some(match (self.fitting(format, values)?, values) {
            (kind @ (Format::Plain | Format::Signed), [value]) => self.plain(value, *kind == Format::Signed),
            (Format::Named(names), [value]) => {
                let name = names.iter().find(|(number, _)| as_number(value) == Some(*number));
                name.map_or_else(|| self.plain(value, false), |(_, name)| name.clone())
            }
            (Format::Record { name, .. }, _) => match listed(self.parts(format, values, &[])?, true)? {
                fields if name.is_empty() => format!("({fields})"),
                fields => format!("{name} {{ {fields} }}"),
            },
            (Format::Array { labels, .. }, [first, ..]) => {
                let has_labels = !labels.is_empty() || matches!(first, Value::Array(_));
                format!("[{}]", listed(self.parts(format, values, &[])?, has_labels)?)
            }
            (Format::Set { element, sorts }, [Value::Vector(cells)]) => {
                let count = |cell: &Value| as_number(cell).unwrap_or(0).clamp(0, 1000) as usize;
                let ranks = cells.iter().enumerate().flat_map(|(rank, cell)| std::iter::repeat_n(rank, count(cell)));
                format!(
                    "{{{}}}",
                    ranks.map(|rank| self.element(*element, sorts, rank)).collect::<Option<Vec<_>>>()?.join(", ")
                )
            }
            (kind @ (Format::Queue(element) | Format::Bag(element)), [length, cells @ ..]) => {
                let messages =
                    (0..as_number(length)?).map(|at| self.text(*element, &cell_values(cells, &Value::int(at))?));
                let messages = messages.collect::<Option<Vec<_>>>()?.join(", ");
                if let Format::Bag(_) = kind { format!("{{{messages}}}") } else { format!("[{messages}]") }
            }
            (Format::Packed(inner), [Value::Vector(cells)]) => self.text(*inner, cells)?,
            _ => return None,
        })
    }

    fn element(&self, format: FormatId, sorts: &[Sort], rank: usize) -> Option<String> {
        let (mut rest, mut members) = (rank as u64, Vec::new());
        for sort in sorts.iter().rev() {
            let size = sort.size()?;
            members.insert(0, sort.member(rest % size));
            rest /= size;
        }
        self.text(format, &members)
    }

    /// Says what one cell of one of these values holds, as in `a[1].f = 3` or `2 in s`.
    pub fn fact(
        &self,
        name: String,
        format: FormatId,
        values: &[Value],
        leaf: usize,
        indices: &[Value],
    ) -> Option<String> {
        match (self.fitting(format, values)?, indices) {
            (Format::Record { .. }, _) => {
                let mut leaf = leaf;
                for part in self.parts(format, values, &[])? {
                    if leaf < part.values.len() && part.suffix != "." {
                        return self.fact(name + &part.suffix, part.format, &part.values, leaf, indices);
                    }
                    leaf = leaf.saturating_sub(part.values.len());
                }
            }
            (Format::Array { element, labels }, [index, rest @ ..]) => {
                let label =
                    as_position(index).and_then(|at| labels.get(at).cloned()).unwrap_or_else(|| index.to_string());
                return self.fact(format!("{name}[{label}]"), *element, &cell_values(values, index)?, leaf, rest);
            }
            (Format::Packed(inner), [index, rest @ ..]) if let [Value::Vector(cells)] = values => {
                return self.fact(name, *inner, cells, as_position(index)?, rest);
            }
            (Format::Set { element, sorts }, [index]) if cell(&values[0], index)?.is_true() => {
                return Some(format!("{} in {name}", self.element(*element, sorts, as_position(index)?)?));
            }
            _ => {}
        }
        Some(format!("{name} = {}", self.text(format, values)?))
    }

    pub fn phrase(&self, pieces: &[Piece], value_of: &dyn Fn(TermId) -> Option<Value>) -> Option<String> {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.clone()),
            Piece::Value(format, terms) => {
                self.text(*format, &terms.iter().map(|it| value_of(*it)).collect::<Option<Vec<_>>>()?)
            }
        };
        pieces.iter().map(piece).collect()
    }

    pub fn plain(&self, value: &Value, signed: bool) -> String {
        let show = |value| self.plain(value, signed);
        match value {
            Value::Real(name) | Value::Leaf(name) => self.naming.of(name),
            Value::Node(node) if *node.0 == *TUPLE => node.1.iter().map(show).join(", "),
            Value::Node(node) => format!("{}({})", node.0, node.1.iter().map(show).join(", ")),
            Value::Bits(bits) if signed => bits.signed().to_string(),
            Value::Vector(cells) => format!("[{}]", cells.iter().map(show).join(", ")),
            Value::Array(array) => {
                let entries = array.entries().map(|(index, value)| format!("{index}: {}, ", show(value)));
                format!("[{}else {}]", entries.collect::<String>(), show(array.default()))
            }
            other => other.to_string(),
        }
    }
}

fn widths(narration: &Narration) -> Vec<Option<usize>> {
    // Each with its depth, which bounds the recursions above.
    let mut sizes: Vec<Option<(usize, usize)>> = Vec::new();
    for format in narration.formats.values() {
        let inner = |format: &FormatId| sizes.get(format.index()).copied().flatten();
        let size = match format {
            Format::Plain | Format::Signed | Format::Named(_) => Some((1, 0)),
            Format::Record { fields, .. } => fields.iter().try_fold((0usize, 0), |(width, depth), (_, field)| {
                inner(field).and_then(|it| Some((width.checked_add(it.0)?, it.1.max(depth))))
            }),
            Format::Array { element, .. } => inner(element),
            Format::Set { element, .. } | Format::Packed(element) => inner(element).map(|(_, depth)| (1, depth)),
            Format::Queue(element) | Format::Bag(element) => {
                inner(element).and_then(|it| Some((it.0.checked_add(1)?, it.1)))
            }
        };
        sizes.push(size.filter(|(width, depth)| *width > 0 && *depth < MAX_FORMAT_DEPTH).map(|it| (it.0, it.1 + 1)));
    }
    sizes.into_iter().map(|size| Some(size?.0)).collect()
}

fn as_number(value: &Value) -> Option<i64> {
    match value {
        Value::Bool(truth) => Some((*truth).into()),
        Value::Bits(bits) => bits.unsigned().try_into().ok(),
        other => other.as_int()?.try_into().ok(),
    }
}

fn as_position(value: &Value) -> Option<usize> {
    as_number(value)?.try_into().ok()
}

pub fn cell<'v>(array: &'v Value, index: &Value) -> Option<&'v Value> {
    match array {
        Value::Vector(cells) => cells.get(as_position(index)?),
        Value::Array(array) => Some(array.get(index)),
        _ => None,
    }
}

fn cell_values(arrays: &[Value], index: &Value) -> Option<Vec<Value>> {
    arrays.iter().map(|array| cell(array, index).cloned()).collect()
}
