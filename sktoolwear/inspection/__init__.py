"""Tell sound cuts from faulty ones, by their samples."""
