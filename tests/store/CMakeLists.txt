plait_suite(Plait::lab SQLite::SQLite3)
