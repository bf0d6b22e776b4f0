//! Any history of saves, rollbacks and power cuts, beside a plain list of versions.

use haltere_agent::Slots;
use haltere_agent::storage::{Erase, StorageError, Store};

use crate::chip::{Chip, SECTOR, TEARS};

pub const SLOTS: Slots = Slots { start: SECTOR, slot_len: 3 * SECTOR };

pub fn save(
    store: &mut Store,
    chip: &mut Chip,
    data: &[u8],
    erase: Erase,
) -> Result<(), StorageError> {
    store.begin(chip, data.len() as u32, erase)?;
    for (index, piece) in data.chunks(64).enumerate() {
        store.write(chip, 64 * index as u32, piece)?;
    }
    store.commit(chip)
}

/// Plays `script`, four bytes an action, and panics if a version is ever lost or mixed.
pub fn play(mut chip: Chip, script: &[u8]) {
    let mut store = Store::mount(&chip, SLOTS).unwrap();
    let mut versions: Vec<Vec<u8>> = Vec::new();
    versions.extend(store.current(&chip).map(<[u8]>::to_vec));
    let known_history = versions.is_empty();
    for (&[action, size, cut, tear], number) in script.as_chunks().0.iter().zip(0u8..255) {
        if tear < 128 {
            chip.cut_power_after(cut.into(), TEARS[usize::from(tear) % 3]);
        }
        let erase = [Erase::Spare, Erase::Unused, Erase::Nothing][usize::from(action / 8) % 3];
        let (erases, mut after) = (chip.erases.get(), versions.clone());
        let result = match action % 8 {
            0 if known_history => {
                after.pop();
                store.roll_back(&mut chip)
            }
            1 => store.prepare(&mut chip, erase),
            2 => store.begin(&mut chip, size.into(), erase),
            _ => {
                // Words that look erased are the hard case.
                let byte = |index| if index % 16 < 8 { number } else { 0xFF };
                after.push((0..3 * u32::from(size)).map(byte).collect());
                save(&mut store, &mut chip, after.last().unwrap(), erase)
            }
        };
        assert!(erase != Erase::Nothing || chip.erases.get() == erases);

        let was_cut = chip.dead.get();
        chip.restore_power();
        let found = Store::mount(&chip, SLOTS).unwrap();
        let current = found.current(&chip);
        assert_eq!(current, store.current(&chip), "a reset would change the version");
        if result.is_ok() {
            versions = after;
        }
        assert_eq!(current, versions.last().map(Vec::as_slice));
        assert!(was_cut || !matches!(result, Err(StorageError::Flash { .. })));
        // An erase may take old versions with it, but the order of the rest stays.
        if was_cut || chip.erases.get() != erases {
            store = found;
        }
        if let Some(previous) = store.previous(&chip).filter(|_| known_history) {
            let older = &versions[..versions.len() - 1];
            let kept = older.iter().rposition(|version| version == previous).unwrap();
            versions.drain(kept + 1..versions.len() - 1);
        }
    }
}
