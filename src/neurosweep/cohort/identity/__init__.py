"""Who is who: subjects and scans from ids, duplicates and pixels."""
