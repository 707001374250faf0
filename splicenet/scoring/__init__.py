"""From variants to effects: windows, alignment of ALT to REF, deltas and masks."""
