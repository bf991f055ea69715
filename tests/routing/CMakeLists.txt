plait_suite(Plait::routing rapidcheck)
