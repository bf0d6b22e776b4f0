use haltere_agent::storage::{Erase, StorageError, Store};
use haltere_agent::{MappedFlash, Slots};
use proptest::prelude::*;

use crate::chip::{Chip, SECTOR, TEARS};
use crate::model::{SLOTS, play, save};

fn blank() -> (Chip, Store) {
    let chip = Chip::blank(SLOTS.end());
    let store = Store::mount(&chip, SLOTS).unwrap();
    (chip, store)
}

fn current(chip: &Chip) -> Option<Vec<u8>> {
    Store::mount(chip, SLOTS).unwrap().current(chip).map(<[u8]>::to_vec)
}

#[test]
fn a_cut_at_every_word_and_sector_leaves_the_old_or_the_new() {
    let (mut chip, mut store) = blank();
    let mut old = None;
    for (len, fill) in [100, 250, 700, 30, 0, 400, 400, 90].into_iter().zip(1..) {
        let new = vec![fill; len];
        for tear in TEARS {
            for cut in 0.. {
                let mut chip = chip.copy();
                let mut store = Store::mount(&chip, SLOTS).unwrap();
                chip.cut_power_after(cut, tear);
                _ = save(&mut store, &mut chip, &new, Erase::Spare);
                if !chip.dead.get() {
                    assert!(cut as usize > len / 4);
                    break;
                }
                chip.restore_power();
                assert!(
                    [&old, &Some(new.clone())].contains(&&current(&chip)),
                    "{len} {tear:?} {cut}"
                );
                // And it still takes an update.
                save(&mut Store::mount(&chip, SLOTS).unwrap(), &mut chip, b"next", Erase::Spare)
                    .unwrap();
                assert_eq!(current(&chip).unwrap(), b"next");
            }
        }
        save(&mut store, &mut chip, &new, Erase::Spare).unwrap();
        old = Some(new);
    }
}

#[test]
fn rollback_walks_back_and_survives_a_reset() {
    let (mut chip, mut store) = blank();
    for version in [b"a", b"b", b"c"] {
        save(&mut store, &mut chip, version, Erase::Spare).unwrap();
    }
    store.roll_back(&mut chip).unwrap();
    assert_eq!(current(&chip).unwrap(), b"b");
    save(&mut store, &mut chip, b"d", Erase::Spare).unwrap();
    for expected in [b"b", b"a"] {
        store.roll_back(&mut chip).unwrap();
        assert_eq!(current(&chip).unwrap(), expected);
    }
    assert_eq!(store.roll_back(&mut chip), Err(StorageError::NoEarlierVersion));
}

#[test]
fn preparing_keeps_the_rollback_and_room_for_one_more_update() {
    let (mut chip, mut store) = blank();
    for fill in 0..20 {
        store.prepare(&mut chip, Erase::Unused).unwrap();
        assert_eq!(store.previous(&chip).is_some(), fill > 1);
        save(&mut store, &mut chip, &[fill; 320], Erase::Nothing).unwrap();
    }
}

#[test]
fn a_version_that_rots_gives_way_to_the_one_before() {
    let (mut chip, mut store) = blank();
    save(&mut store, &mut chip, b"good", Erase::Spare).unwrap();
    save(&mut store, &mut chip, b"evil", Erase::Spare).unwrap();
    let words = chip.view(0, SLOTS.end()).as_chunks().0.iter();
    let rotten =
        Chip::new(words.map(|word| u32::from_le_bytes(*word) ^ u32::from(word == b"evil")));
    assert_eq!(current(&rotten).unwrap(), b"good");
}

#[test]
fn refuses_what_does_not_fit_and_slots_that_are_not_sectors() {
    let (mut chip, mut store) = blank();
    save(&mut store, &mut chip, &[1; 704], Erase::Spare).unwrap();
    let too_large = StorageError::TooLarge { needed: 705, available: 704 };
    assert_eq!(save(&mut store, &mut chip, &[2; 705], Erase::Spare), Err(too_large));
    for (start, slot_len) in [(16, SECTOR), (0, 128), (2 * SECTOR, 3 * SECTOR)] {
        assert_eq!(
            Store::mount(&chip, Slots { start, slot_len }).err(),
            Some(StorageError::Layout)
        );
    }
}

/// Stored slots must open in every later version. The checksums are from another CRC-32C program.
#[test]
fn the_bytes_of_a_slot_are_pinned() {
    const FF: u32 = u32::MAX;
    let pinned = [
        [0x0153_4C48, 768, 0, 0],
        [0x0145_4C48, 1, 9, 0x0217_C969],
        [FF, FF, FF, FF],
        [0xE306_9283, 0x1CF9_6D7C, 0, 0],
        [0x3433_3231, 0x3837_3635, 0xFFFF_FF39, FF],
    ];
    let (mut chip, mut store) = blank();
    save(&mut store, &mut chip, b"123456789", Erase::Spare).unwrap();
    assert_eq!(chip.view(SLOTS.start, 80), bytemuck::cast_slice::<_, u8>(&pinned));
    assert_eq!(current(&chip).unwrap(), b"123456789");
}

/// Found by the fuzzer: a rollback offered a version that a cut erase had damaged as the next one.
#[test]
fn a_damaged_version_is_never_offered_for_rollback() {
    let script =
        b"\xe7\xa7\x55\x00\x5b\x50\x00\xbb\xff\x79\x00\x92\x5b\x92\x92\x92\x92\x92\xdf\x86\
        \x86\x2d\xff\x00\x1f\xbb\x00\x79\xf8\xf8\xf8\xa7\x55\x00\x5b\x50\x00\xbb\xff\x79\
        \x00\x92\x5b\x92\x92\x92\x92\x92\xdf\x86\x86\x2d\xff\x00\x1f\xbb";
    play(Chip::blank(SLOTS.end()), script);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn any_history_agrees_with_a_list(script in proptest::collection::vec(any::<u8>(), 0..200), fill: u32) {
        play(Chip::new(vec![fill; SLOTS.end() as usize / 4]), &script);
    }
}
