//! Tells the steps of a model with the intruder as messages between parties.

use tribunal_ir::narration::{Format, Narration, Piece, Remark, RemarkKind};
use tribunal_ir::{FormatId, RuleId, TermId, Terms};

use super::parser::Rewrite;
use crate::syntax::Atom;

pub const LIBRARY: (&str, &str) = ("dolev_yao", include_str!("dolev_yao.msr"));
const INTRUDER: &str = "intruder";

/// `value` gives the term of an atom's first argument. The party is that of the rule's first atom of its own.
pub fn narrate<'s>(
    narration: &mut Narration,
    (rule, rewrite): (RuleId, &Rewrite<'s>),
    mut value: impl FnMut(&Atom<'s>) -> Option<TermId>,
) {
    let format: FormatId = narration.formats.ids().next().unwrap_or_else(|| narration.formats.push(Format::Plain));
    let (shown, intruder) = (|term| vec![Piece::Value(format, vec![term])], || vec![Piece::Text(INTRUDER.into())]);
    let mut remark =
        |kind, subject, value| narration.remarks.push(Remark { rule, kind, when: Terms::TRUE, subject, value });
    if rewrite.is_imported {
        return remark(RemarkKind::Actor, intruder(), Vec::new());
    }
    let own = rewrite.left.iter().chain(&rewrite.right).find(|atom| !["knows", "sent"].contains(&atom.name.text));
    let party = own.map(|atom| value(atom).map_or_else(|| vec![Piece::Text(atom.name.text.into())], shown));
    remark(RemarkKind::Actor, party.unwrap_or_else(|| vec![Piece::Text("someone".into())]), Vec::new());
    for (atoms, predicate, kind) in
        [(&rewrite.left, "knows", RemarkKind::Receive), (&rewrite.right, "sent", RemarkKind::Send)]
    {
        let messages = atoms.iter().filter(|atom| atom.name.text == predicate).filter_map(&mut value);
        messages.for_each(|message| remark(kind, intruder(), shown(message)));
    }
}
