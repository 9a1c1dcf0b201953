package cloud

// MemoryJournal lets tests keep a rental's journal.
type MemoryJournal = memoryJournal
