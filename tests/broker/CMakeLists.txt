plait_suite(Plait::lab Boost::json)
