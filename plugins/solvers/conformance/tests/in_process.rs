tribunal_conformance::suite!(z3, tribunal_z3::Z3);
tribunal_conformance::suite!(cvc5, tribunal_cvc5::Cvc5);
