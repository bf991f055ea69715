plait_suite(Plait::overlay)
