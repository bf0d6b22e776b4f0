use haltere_agent::Refusal;
use haltere_agent::frame::{self, Decoder, Frame};
use haltere_agent::protocol::{DISARM, Info, Purpose, Request};
use haltere_agent::storage::StorageError;
use haltere_control::Mode;
use haltere_runtime::Features;
use proptest::prelude::*;

pub fn encoded(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_slice(value, &mut [0; 1024]).unwrap().to_vec()
}

pub fn framed(tag: u16, payload: &[u8]) -> Vec<u8> {
    let mut wire = vec![0; frame::wire_len(payload.len())];
    let len = frame::encode(tag, payload, &mut wire).unwrap();
    wire[..len].to_vec()
}

pub fn payloads(stream: &[u8]) -> Vec<Vec<u8>> {
    let (mut decoder, mut buffer) = (Decoder::default(), [0; 1024]);
    let whole = |&byte: &u8| {
        let len = decoder.feed(byte, &mut buffer)?;
        Some(Frame::parse(&buffer[..len])?.payload.to_vec())
    };
    stream.iter().filter_map(whole).collect()
}

/// This is the example in docs/link.md. The checksum is from another CRC-32C program.
#[test]
fn the_bytes_of_a_frame_are_pinned() {
    assert_eq!(
        framed(0x1234, &encoded(&Request::Hello)),
        [0, 4, 1, 0x34, 0x12, 5, 0x94, 2, 0x9A, 0x82, 0, 0]
    );
}

#[test]
fn the_bytes_of_the_messages_are_pinned() {
    let requests: [(Request, &[u8]); 20] = [
        (Request::Hello, &[0]),
        (Request::Status, &[1]),
        (Request::Begin { purpose: Purpose::Try, len: 300 }, &[2, 1, 0xAC, 2]),
        (Request::Write { offset: 64, bytes: &[7, 8] }, &[3, 64, 2, 7, 8]),
        (Request::Finish, &[4]),
        (Request::RollBack, &[5]),
        (Request::Read { offset: 1, len: 2 }, &[6, 1, 2]),
        (Request::UseStored, &[7]),
        (Request::Unload, &[8]),
        (Request::Step { reset: true, observations: &[0, 0, 128, 63] }, &[9, 1, 4, 0, 0, 128, 63]),
        (Request::SetMode(Mode::Shadow), &[10, 2]),
        (Request::Channel { index: 3 }, &[11, 3]),
        (Request::Record { offset: 4, len: 5 }, &[12, 4, 5]),
        (Request::Details, &[14]),
        (Request::Prepare, &[15]),
        (Request::Arm { mode: Mode::Armed, ticket: 7 }, &[16, 1, 7]),
        (Request::RollBackWhileArmed, &[17]),
        (Request::Applied { action: &[0, 0, 128, 63] }, &[18, 4, 0, 0, 128, 63]),
        (Request::Begin { purpose: Purpose::StoreWhileArmed, len: 1 }, &[2, 2, 1]),
        (Request::SetMode(Mode::Disarmed), DISARM),
    ];
    for (request, bytes) in requests {
        assert_eq!(encoded(&request), bytes, "{request:?}");
    }
    let info = Info {
        max_payload: 256,
        slot_bytes: 1,
        learned_bytes: 2,
        memory_bytes: 3,
        features: Features::I8,
        simulated: false,
        updates: true,
    };
    assert_eq!(encoded(&info), [0x80, 2, 1, 2, 3, 8, 0, 1]);
    assert_eq!(encoded(&Err::<(), _>(Refusal::Restarted)), [1, 0]);
    let too_large = Refusal::Storage(StorageError::TooLarge { needed: 9, available: 8 });
    assert_eq!(encoded(&Err::<(), _>(too_large)), [1, 11, 0, 9, 8]);
}

#[test]
fn every_length_fits_its_stated_room() {
    for (len, fill) in (0..800).flat_map(|len| [(len, 0), (len, 7)]) {
        assert_eq!(payloads(&framed(0x0101, &vec![fill; len])), [vec![fill; len]]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn damage_never_passes_and_never_costs_the_next_frame(
        payload in proptest::collection::vec(any::<u8>(), 0..600),
        noise in proptest::collection::vec(any::<u8>(), 0..2000),
        place: prop::sample::Index,
        replacement: Option<u8>,
    ) {
        let mut damaged = framed(1, &payload);
        let at = place.index(damaged.len());
        damaged.splice(at..=at, replacement);
        let found = payloads(&[damaged, noise, framed(2, b"next")].concat());
        prop_assert_eq!(found.last().unwrap(), b"next");
        prop_assert!(found.len() == 1 || found[..found.len() - 1] == [payload]);
    }
}
