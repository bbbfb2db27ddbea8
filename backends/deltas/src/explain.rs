//! What a failed proof tells the user: the step, the goal, and the fact that a write lost.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::solver::Answer;
use tribunal_ir::symbolic::State;
use tribunal_ir::{LocationId, RuleId, TermId, Terms, VarId, text};

use crate::flow::Writes;
use crate::script::Duty;
use crate::search::Search;

const MAX_FORMULA_CHARS: usize = 160;
const MAX_REMARKS: usize = 2;

#[derive(Default)]
pub struct Losses {
    /// By the symbol that took the place of what was known.
    forgotten: FxHashMap<TermId, Loss>,
    failed_hints: IndexSet<String>,
}

struct Loss {
    place: VarId,
    value: TermId,
    writer: RuleId,
    within: String,
    /// Of the loop, unless it was lost to a call.
    head: Option<LocationId>,
}

impl Search<'_, '_> {
    pub fn place(&self, at: Option<LocationId>) -> String {
        let Some(location) = at.map(|at| &self.model.locations[at]) else { return "at the thread's end".into() };
        let line = self.model.describe(location.span).map(|line| format!(" ({line})"));
        format!("at {}{}", location.name, line.unwrap_or_default())
    }

    pub fn show(&self, term: TermId) -> String {
        show(&self.machine.terms, term)
    }

    fn show_rule(&self, rule: RuleId) -> String {
        let rule = &self.model.rules[rule];
        let line = self.model.describe(rule.span).map(|line| format!(" ({line})"));
        format!("`{}`{}", rule.label, line.unwrap_or_default())
    }

    /// `symbols` has one for each written place, in order.
    pub fn note_losses(
        &mut self,
        before: &State,
        writes: &Writes,
        symbols: &[TermId],
        within: String,
        head: Option<LocationId>,
    ) {
        for ((&place, &writer), symbol) in writes.iter().zip(symbols) {
            let value = before.values[self.machine.slot(before, place).expect("it is a place")];
            self.attempt.losses.forgotten.insert(*symbol, Loss { place, value, writer, within: within.clone(), head });
        }
    }

    /// `writes` are those of a round, unless the hint fails before the first.
    pub fn note_failed_hint(&mut self, at: LocationId, hint: TermId, writes: Option<&Writes>, answer: &Answer) {
        let reads = self.machine.terms.reads([hint]);
        let when = match writes {
            None => "does not follow before the first round".into(),
            Some(writes) => {
                let writers = reads.iter().filter_map(|(_, var)| writes.get(var)).unique().take(MAX_REMARKS + 1);
                format!("is lost to {}", writers.map(|rule| self.show_rule(*rule)).join(" and "))
            }
        };
        let remark = format!("the invariant `{}` {} {when}{}", self.show(hint), self.place(Some(at)), doubt(answer));
        self.attempt.losses.failed_hints.insert(remark);
    }

    pub fn explain(&self, duty: &Duty, answer: &Answer) -> String {
        let losses = &self.attempt.losses;
        // The latest facts are the nearest to the goal.
        let support = [duty.goal].into_iter().chain(self.machine.terms.conjuncts(duty.reached).into_iter().rev());
        let lost =
            support.flat_map(|term| self.machine.terms.subterms([term])).filter_map(|term| losses.forgotten.get(&term));
        let mut lost = lost.peekable();
        let wanted = lost.peek().and_then(|loss| Some((loss.head?, &self.model.terms.variable(loss.place).name)));
        let advice = wanted.filter(|_| losses.failed_hints.is_empty()).map(|(head, name)| {
            format!("the loop at {} may need an `invariant` about `{name}`", self.model.locations[head].name)
        });
        let lost = lost.map(|Loss { place, value, writer, within, .. }| {
            let (name, value, writer) =
                (&self.model.terms.variable(*place).name, self.show(*value), self.show_rule(*writer));
            match *name == value {
                true => format!("what was known of `{name}` is lost to {writer} in {within}"),
                false => format!("`{name} == {value}` is lost to {writer} in {within}"),
            }
        });
        let remarks = losses.failed_hints.iter().cloned().chain(lost).unique().take(MAX_REMARKS);
        let failure = format!("{}, cannot show {}{}", self.place(duty.at), duty.meaning, doubt(answer));
        [failure].into_iter().chain(remarks).chain(advice).join("; ")
    }

    pub fn explain_endless(&self, at: LocationId, hint: Option<TermId>) -> String {
        let problem = match hint {
            Some(measure) => format!("that each round decreases `{}`", self.show(measure)),
            None => "that the loop ends, for want of a measure (`decreases`)".into(),
        };
        let remarks = self.attempt.losses.failed_hints.iter().take(MAX_REMARKS).cloned();
        [format!("{}, cannot show {problem}", self.place(Some(at)))].into_iter().chain(remarks).join("; ")
    }
}

fn doubt(answer: &Answer) -> String {
    if let Answer::Unknown(reason) = answer { format!(" (the solver gave up: {reason})") } else { String::new() }
}

pub fn show(terms: &Terms, term: TermId) -> String {
    let text = text::infix(terms, term, &|op| text::declared_name(terms, op));
    text.char_indices().nth(MAX_FORMULA_CHARS).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}
