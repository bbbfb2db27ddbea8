//! How to retell a run in the source's words. It is data for reports: no pass, plugin or check sees it, and a
//! report passes over any part that does not fit the model.

use tribunal_core::{FormatId, RuleId, Sort, Span, Table, TermId, VarId};

/// Its terms live in its system's arena.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Narration {
    /// Each refers only to earlier ones.
    pub formats: Table<FormatId, Format>,
    pub views: Vec<View>,
    /// In the order of their rules, and for one rule in the order in which they happen.
    pub remarks: Vec<Remark>,
    pub quotes: Vec<Quote>,
}

/// How to show one of the source's values, which is a sequence of the IR's. A format takes as many as it needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// One value, as it is.
    Plain,
    /// One bit-vector, in two's complement.
    Signed,
    /// One integer or bit-vector, by its name if it has one.
    Named(Vec<(i64, String)>),
    /// The values of each field in turn. With no names, it is a tuple.
    Record { name: String, fields: Vec<(String, FormatId)> },
    /// A vector or an array for each value that the element takes. Cells with no label have their numbers.
    Array { element: FormatId, labels: Vec<String> },
    /// One vector of truth values or counts. It has a cell for each way to pick a member of each of these sorts,
    /// in the order of [`Sort::member`] with the last sort changing fastest, and those members make the element.
    Set { element: FormatId, sorts: Vec<Sort> },
    /// A length, and then vectors as for `Array`, of which that many cells are in use.
    Queue(FormatId),
    /// A `Queue` whose order means nothing.
    Bag(FormatId),
    /// One vector, whose cells are the values that this format takes.
    Packed(FormatId),
}

/// A variable of the source. The variables that hold it, all globals, all locals or all choices, are shown only so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub name: String,
    pub format: FormatId,
    pub vars: Vec<VarId>,
}

/// Something that happens inside a step. Its terms read what the rule's own do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub rule: RuleId,
    pub kind: RemarkKind,
    pub when: TermId,
    pub subject: Vec<Piece>,
    pub value: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    /// The subject, which stands at this place, is what the step does. It is shown in place of the rule's label.
    Action(Span),
    /// The subject was chosen to be the value. A rule with an action or a choice shows no other choices.
    Choice,
    /// The value goes into the subject, a channel.
    Send,
    Receive,
    /// The subject is the party that takes the step. It is shown in place of the threads.
    Actor,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Value(FormatId, Vec<TermId>),
}

/// A condition as the source writes it. Of the quotes for one `whole`, the first whose `part` is false is blamed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quote {
    /// The constraint of a forbidden pattern, the guard of a rule that fails an assertion, or an atom of a formula.
    pub whole: TermId,
    pub part: TermId,
    pub text: Vec<Piece>,
}

impl Narration {
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        fn shown(pieces: &mut [Piece]) -> impl Iterator<Item = &mut TermId> {
            pieces.iter_mut().flat_map(|piece| match piece {
                Piece::Text(_) => &mut [][..],
                Piece::Value(_, terms) => terms,
            })
        }
        let remarks = self.remarks.iter_mut();
        let remarks = remarks.flat_map(|it| shown(&mut it.subject).chain(shown(&mut it.value)).chain([&mut it.when]));
        remarks.chain(self.quotes.iter_mut().flat_map(|it| shown(&mut it.text).chain([&mut it.whole, &mut it.part])))
    }
}
