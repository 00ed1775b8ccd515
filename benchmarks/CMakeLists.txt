add_executable(verdict_error_rates verdict_error_rates.cpp)
target_include_directories(verdict_error_rates PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(verdict_error_rates PRIVATE tokenpace_runner)

add_executable(stall_error_rates stall_error_rates.cpp)
target_include_directories(stall_error_rates PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(stall_error_rates PRIVATE tokenpace_runner)

add_executable(compare_error_rates compare_error_rates.cpp)
target_include_directories(compare_error_rates PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(compare_error_rates PRIVATE tokenpace_basic_commands)

add_executable(made_up_store made_up_store.cpp)
target_link_libraries(made_up_store PRIVATE tokenpace_store)

add_executable(made_up_traffic made_up_traffic.cpp)
target_link_libraries(made_up_traffic PRIVATE tokenpace_store)

add_executable(hastened_watch hastened_watch.cpp)
target_link_libraries(hastened_watch PRIVATE tokenpace_cli)

add_executable(alert_rates alert_rates.cpp)
target_include_directories(alert_rates PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(alert_rates PRIVATE tokenpace_export)

add_executable(technique_costs technique_costs.cpp)
target_link_libraries(technique_costs PRIVATE tokenpace_gateway)

add_executable(tune_error_rates tune_error_rates.cpp)
target_include_directories(tune_error_rates PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tune_error_rates PRIVATE tokenpace_derived_commands)

add_executable(session_faults session_faults.cpp)
target_include_directories(session_faults PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(session_faults PRIVATE tokenpace_gateway)

add_executable(plan_error_rates plan_error_rates.cpp)
target_include_directories(plan_error_rates PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(plan_error_rates PRIVATE tokenpace_plan)

add_executable(trial_error_rates trial_error_rates.cpp)
target_include_directories(trial_error_rates PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(trial_error_rates PRIVATE tokenpace_techniques)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_executable(byte_pump byte_pump.cpp)
endif()
