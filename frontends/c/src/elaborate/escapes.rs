//! Finds the variables whose address is taken.

use crate::code::{Code, Instruction, Threading, VariableId};
use crate::expr::{Expr, Kind, Place, Route};

pub fn mark(code: &mut Code) {
    let mut found = Vec::new();
    for line in code.functions.iter().flat_map(|it| &it.body).chain([&code.start]).flat_map(|body| &body.lines) {
        let (places, values): (Vec<&Place>, Vec<&Expr>) = match &line.instruction {
            Instruction::Assign(place, value) | Instruction::Allocate { target: place, cells: value, .. } => {
                (vec![place], vec![value])
            }
            Instruction::Call { callee, arguments, .. } => (Vec::new(), arguments.iter().chain([callee]).collect()),
            Instruction::Branch(value, _) | Instruction::Assume(value) | Instruction::Free(value) => {
                (Vec::new(), vec![value])
            }
            Instruction::Thread(threading) => match &**threading {
                Threading::Create { function, argument, .. } => (Vec::new(), vec![function, argument]),
                Threading::Join { handle: value, .. } | Threading::Finish(value) => (Vec::new(), vec![value]),
                Threading::Lock(mutex, _) => (vec![mutex], Vec::new()),
                Threading::Identify(_) | Threading::Atomic(_) => continue,
            },
            _ => continue,
        };
        places.into_iter().for_each(|place| in_place(place, &mut found));
        values.into_iter().for_each(|value| in_value(value, &mut found));
    }
    found.into_iter().for_each(|variable| code.variables[variable].escapes = true);
}

fn in_value(value: &Expr, found: &mut Vec<VariableId>) {
    match &*value.kind {
        Kind::Constant(_) | Kind::Function(_) => {}
        Kind::Load(place) => in_place(place, found),
        Kind::Address(place) => {
            found.extend(place.root());
            in_place(place, found);
        }
        Kind::Convert(inner) => in_value(inner, found),
        Kind::Binary(_, a, b) | Kind::Offset(a, b) => [a, b].into_iter().for_each(|part| in_value(part, found)),
        Kind::Choose(a, b, c) => [a, b, c].into_iter().for_each(|part| in_value(part, found)),
    }
}

fn in_place(place: &Place, found: &mut Vec<VariableId>) {
    match &*place.route {
        Route::Variable(_) => {}
        Route::Pointee(pointer) => in_value(pointer, found),
        Route::Member(whole, _) => in_place(whole, found),
        Route::Element(whole, index) => {
            in_place(whole, found);
            in_value(index, found);
        }
    }
}
