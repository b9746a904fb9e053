# `cmake --install`, and the package that `find_package(weft)` then finds.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# install_beside_weft(DIRECTORY TARGET...): they find libweft wherever the prefix is moved.
function(install_beside_weft directory)
  cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE
    OUTPUT_VARIABLE whole)
  file(RELATIVE_PATH way ${whole} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(${ARGN} PROPERTIES
    INSTALL_RPATH "$ORIGIN/${way}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${ARGN} DESTINATION ${directory})
endfunction()

set_target_properties(weft PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS weft EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/weft TYPE INCLUDE)
if(TARGET weftrun)
  install_beside_weft(${CMAKE_INSTALL_BINDIR} weftrun weft-info weft-bench)
endif()
# weftrun looks for the drop-in where it lies in a build.
cmake_path(SET drop_in NORMALIZE ${CMAKE_INSTALL_BINDIR}/../lib/weft-nccl)
install_beside_weft(${drop_in} weft_nccl weft_nccl_core)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
configure_package_config_file(cmake/weft-config.cmake.in weft-config.cmake
  INSTALL_DESTINATION ${package})
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT weft NAMESPACE weft:: FILE weft-targets.cmake DESTINATION ${package})
install(FILES cmake/kernels.cmake ${PROJECT_BINARY_DIR}/weft-config.cmake
  ${PROJECT_BINARY_DIR}/weft-config-version.cmake DESTINATION ${package})
