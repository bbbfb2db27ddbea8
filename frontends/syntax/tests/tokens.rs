use tribunal_ir::{IBig, Value};
use tribunal_syntax::{Cursor, Overrides, Source, one_line, split_number};

fn tokens(text: &str) -> Vec<String> {
    let source = Source::new("test", text);
    let mut cursor = Cursor::new(&source, &["->", "..", "<->", "<="], &[]).unwrap();
    std::iter::from_fn(|| (!cursor.at_end()).then(|| cursor.advance().text.to_owned())).collect()
}

#[test]
fn symbols_are_the_longest_that_the_language_has() {
    assert_eq!(tokens("a<->b<-1 0..0xF >>").join(" "), "a <-> b < - 1 0 .. 0xF > >");
}

#[test]
fn accents_comments_and_line_ends_are_taken_in_stride() {
    assert_eq!(tokens("\u{feff}été/* é **/\r\n\tx' // à\r\n\"a b\" _1 // end"), ["été", "x", "'", "\"a b\"", "_1"]);
    assert_eq!(one_line("x :=\r\n\t1 /* one */ + y; // z"), "x := 1 + y;");
}

#[test]
fn bad_tokens_are_explained() {
    for (text, message) in [("/* a", "never closed"), ("\"a\nb\"", "not closed"), ("€", "character `€`"), ("", "end")]
    {
        let source = Source::new("test", text);
        let error = Cursor::new(&source, &[], &[]).unwrap().name().unwrap_err();
        assert!(error.message.contains(message), "{error}");
    }
}

#[test]
fn numbers_have_three_bases_and_a_suffix() {
    assert_eq!(split_number("0xFF_u8"), Some((IBig::from(255), "u8")));
    assert_eq!(split_number("0b101"), Some((IBig::from(5), "")));
    assert_eq!(split_number("1_000"), Some((IBig::from(1000), "")));
    assert_eq!(split_number("0x"), None);
}

#[test]
fn settings_must_name_a_constant_and_give_a_value() {
    let settings = [("N", "1"), ("N", "-0x10"), ("B", "maybe")].map(|(name, value)| (name.into(), value.into()));
    let mut overrides = Overrides::new(&settings);
    assert_eq!(overrides.declare("N"), Ok(Some(Value::int(-16))));
    assert!(overrides.finish().unwrap_err().message.contains("`B`"));
    assert_eq!(overrides.declare("B").unwrap_err().range, None);
}
