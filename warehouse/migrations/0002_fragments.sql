ALTER TABLE pieces RENAME TO fragments;
ALTER TABLE fragments RENAME piece_id TO fragment_id;
