plait_suite(Plait::cli)
