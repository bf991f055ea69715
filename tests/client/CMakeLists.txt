plait_suite(Plait::client Plait::lab)
