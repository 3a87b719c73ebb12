//! Real clients' output, and unusual forms built from the standard, from `encodings.tsv`.

use amqp10_codec::*;

fn hex(text: &str) -> Vec<u8> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn every_row_is_read_and_survives_being_written_again() {
    for line in include_str!("encodings.tsv").lines().filter(|line| !line.starts_with('#')) {
        let [name, kind, bytes] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (bytes, mut out) = (hex(bytes), Vec::new());
        if kind == "message" {
            let message = Message::decode(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert_eq!(Message::decode(&message.to_vec()), Ok(message), "{name}");
        } else {
            let (performative, _) = Performative::decode(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
            performative.encode(&mut out);
            assert_eq!(Performative::decode(&out), Ok((performative, &[][..])), "{name}");
            let value = Value::decode(&bytes).unwrap();
            out.clear();
            value.encode(&mut out);
            assert_eq!(Value::decode(&out), Ok(value), "{name}");
        }
    }
}
