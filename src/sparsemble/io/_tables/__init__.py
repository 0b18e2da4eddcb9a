"""Reading a table: bytes -> grid of cells -> named columns -> typed frame, with a note for each guess."""
