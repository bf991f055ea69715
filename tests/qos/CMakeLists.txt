plait_suite(Plait::qos)
