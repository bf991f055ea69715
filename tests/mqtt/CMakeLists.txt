plait_suite(Plait::broker Boost::json)
