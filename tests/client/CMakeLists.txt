plait_suite(plait_client Plait::lab)
